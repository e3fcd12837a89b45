// The findings of a kernel's own checks.
#pragma once

#include <set>

#include "diagnostics/diagnostics.hpp"
#include "sanitizer/carved_blocks.hpp"

namespace zemem {

// The offset that was meant, if this one looks like the result of a 32-bit index that has wrapped round.
std::optional<std::int64_t> unwrapped_offset(const guards::CheckedAccess& access);

class BoundsFindings {
 public:
  BoundsFindings(Heap& heap, CarvedBlocks& carved, Diagnostics& diagnostics)
      : heap_(heap), carved_(carved), diagnostics_(diagnostics) {}

  void report(const guards::Fault& fault, const guards::CheckedAccess& access);

  // An access, with what the layer knows of the memory that its pointer came from.
  struct Target {
    guards::CheckedAccess access;  // relative to `inner` or else `block`, if there is one
    Address address = 0;
    std::optional<Block> block;
    std::optional<CarvedBlock> inner;
    bool is_freed = false;
  };

 private:
  Target find_target(const guards::Fault& fault, const guards::CheckedAccess& access);
  bool complete_shadow_origin(const guards::Fault& fault, const Target& target, Origin& origin);
  bool is_new_in_launch(std::uint64_t launch, const Origin& origin);

  Heap& heap_;
  CarvedBlocks& carved_;
  Diagnostics& diagnostics_;

  Lock lock_{LockRank::table};
  std::uint64_t latest_launch_ = 0;
  std::set<Origin> origins_;  // of that launch
  std::set<std::pair<StackId, StackId>> racing_lines_;
};

}  // namespace zemem
