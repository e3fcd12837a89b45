#include "diagnostics/symbolizer.hpp"

#include <algorithm>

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

std::string Symbolizer::place(StackId stack) { return brief_place(resolve(stack)); }

}  // namespace zemem
