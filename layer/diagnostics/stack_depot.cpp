#include "diagnostics/stack_depot.hpp"

#include <algorithm>
#include <bit>

#include "support/best_effort.hpp"

namespace zemem {

StackId StackDepot::capture() {
  StackId stack = StackId::none;
  best_effort([&] {
    Trace trace;
    unwinder_.unwind(trace);
    if (trace.is_cut) trace.locations.back() = cut_;
    stack = intern(std::span(trace.locations).first(trace.size));
  });
  return stack;
}

StackId StackDepot::intern(std::span<const LocationId> frames) {
  if (frames.empty()) return StackId::none;
  std::uint64_t hash = frames.size();
  for (const LocationId frame : frames)
    hash = std::rotl((hash ^ static_cast<std::uint64_t>(frame)) * 0x9E3779B97F4A7C15, 29);
  hash = std::max<std::uint64_t>(hash, 1);
  if (const std::uint64_t known = by_hash_.find(hash)) return static_cast<StackId>(known);

  const LockGuard guard(lock_);
  if (const std::uint64_t known = by_hash_.find(hash)) return static_cast<StackId>(known);
  if (stacks_.size() == most_stacks) return StackId::none;
  stacks_.emplace_back(frames.begin(), frames.end());
  by_hash_.set(hash, stacks_.size());
  return static_cast<StackId>(stacks_.size());
}

std::vector<const Location*> StackDepot::locations(StackId stack) {
  if (stack == StackId::none) return {};
  std::span<const LocationId> frames;
  {
    const LockGuard guard(lock_);
    frames = stacks_.at(static_cast<std::size_t>(stack) - 1);
  }
  std::vector<const Location*> found;
  found.reserve(frames.size());
  for (const LocationId frame : frames) found.push_back(&locations_.at(frame));
  return found;
}

}  // namespace zemem
