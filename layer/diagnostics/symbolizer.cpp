#include "diagnostics/symbolizer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "format/user_frame.hpp"
#include "support/own_descriptors.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

bool is_start_up(const snapshot::Frame& frame) {
  return frame.function == "_start" || file_name(frame.library).starts_with("libc.so");
}

}  // namespace

Symbolizer::Symbolizer(StackDepot& depot) : depot_(depot) { DebugInfo::prepare_libraries(); }

void Symbolizer::look_up(std::span<const Location* const> locations) {
  const auto is_new = [&](const Location* location) { return !resolved_.contains(location); };
  if (std::ranges::none_of(locations, is_new)) return;
  run_with_own_descriptors([&] {
    for (const Location* location : locations) {
      if (!is_new(location)) continue;
      if (const auto* code = std::get_if<CodeLocation>(location)) {
        resolved_[location] =
            files_.try_emplace(code->file, *code->file).first->second.frames_at(code->offset);
      } else {
        const auto& source = std::get<SourceLocation>(*location);
        resolved_.emplace(location, snapshot::Stack{{source.function, source.file, source.line}});
      }
    }
  });
}

snapshot::Stack Symbolizer::resolve(StackId stack) {
  const std::vector<const Location*> locations = depot_.locations(stack);
  const LockGuard guard(lock_);
  look_up(locations);
  snapshot::Stack frames;
  for (const Location* location : locations) {
    const snapshot::Stack& more = resolved_.at(location);
    frames.insert(frames.end(), more.begin(), more.end());
    if (frames.back().function == "main" && !frames.back().library.empty()) return frames;
  }
  // A stripped program's _start has no name, but the C library's start-up comes right before it.
  if (frames.size() > 2 && frames[frames.size() - 2].function == "__libc_start_main") frames.pop_back();
  while (frames.size() > 1 && is_start_up(frames.back())) frames.pop_back();
  return frames;
}

std::string Symbolizer::place(StackId stack) {
  const snapshot::Stack frames = resolve(stack);
  if (frames.empty()) return "an unknown place";
  // Callers tell apart the places that share one wrapper around the allocation.
  constexpr std::size_t most_frames = 3;
  const std::size_t first = first_user_frame(frames);
  std::string text = describe(frames[first]);
  for (std::size_t depth = first + 1; depth < std::min(frames.size(), first + most_frames); ++depth)
    text += " < " + describe(frames[depth]);
  return text;
}

std::string describe(const snapshot::Frame& frame) {
  if (frame.file.empty() && frame.library.empty() && !frame.function.empty()) return frame.function;
  const std::string where =
      frame.file.empty() ? fmt::format("{}+{:#x}", printable(file_name(frame.library)), frame.offset.value)
                         : fmt::format("{}:{}", printable(file_name(frame.file)), frame.line);
  return frame.function.empty() ? where : fmt::format("{} ({})", printable(frame.function), where);
}

}  // namespace zemem
