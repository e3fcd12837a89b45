#include "diagnostics/symbolizer.hpp"

#include <algorithm>

#include "support/address_reserve.hpp"
#include "support/own_descriptors.hpp"
#include "support/preload_facts.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

bool is_start_up(const snapshot::Frame& frame) {
  return frame.function == "_start" || file_name(frame.library).starts_with("libc.so");
}

snapshot::Frame without_look_up(const Location& location) {
  if (const auto* code = std::get_if<CodeLocation>(&location))
    return {.library = code->file->path, .offset = {code->offset}};
  const auto& source = std::get<SourceLocation>(location);
  return {source.function, source.file, source.line};
}

}  // namespace

Symbolizer::Symbolizer(StackDepot& depot) : depot_(depot) { DebugInfo::prepare_libraries(); }

void Symbolizer::look_up(std::span<const Location* const> locations) {
  const auto is_new = [&](const Location* location) { return !resolved_.contains(location); };
  if (is_loader_gone() || std::ranges::none_of(locations, is_new)) return;
  const ReserveLoan loan;
  run_with_own_descriptors([&] {
    for (const Location* location : locations) {
      if (!is_new(location)) continue;
      if (const auto* code = std::get_if<CodeLocation>(location)) {
        resolved_[location] =
            files_.try_emplace(code->file, *code->file).first->second.frames_at(code->offset);
      } else {
        resolved_.emplace(location, snapshot::Stack{without_look_up(*location)});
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
    if (const auto known = resolved_.find(location); known != resolved_.end()) {
      frames.insert(frames.end(), known->second.begin(), known->second.end());
    } else {
      frames.push_back(without_look_up(*location));
    }
    if (frames.back().function == "main" && !frames.back().library.empty()) return frames;
  }
  // A stripped program's _start has no name, but the C library's start-up comes right before it.
  if (frames.size() > 2 && frames[frames.size() - 2].function == "__libc_start_main") frames.pop_back();
  while (frames.size() > 1 && is_start_up(frames.back())) frames.pop_back();
  return frames;
}

void Symbolizer::name_ahead(const std::set<StackId>& stacks) {
  std::set<const Location*> distinct;
  for (const StackId stack : stacks) {
    const std::vector<const Location*> locations = depot_.locations(stack);
    distinct.insert(locations.begin(), locations.end());
  }
  const LockGuard guard(lock_);
  look_up(std::vector(distinct.begin(), distinct.end()));
}

std::string Symbolizer::place(StackId stack) { return brief_place(resolve(stack)); }

}  // namespace zemem
