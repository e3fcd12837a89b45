// Freed blocks with a segment of their own, which the driver must not get until some work has ended.
#pragma once

#include <list>

#include "heap/block.hpp"
#include "heap/held_memory.hpp"

namespace zemem {

// What remains to be done for a free, once its policy has been applied.
struct FreePlan {
  ze_result_t result = ZE_RESULT_SUCCESS;  // any other result makes the free fail
  FreePolicy policy = FreePolicy::plain;   // for the driver, if the block goes there
  WorkMark work;                           // the work that may still use the block
  bool is_wait_left_to_driver = false;     // a blocking free has not waited yet
  bool must_keep_bytes = false;            // see FreeCall
};

struct HeldBlock {
  Block block;
  FreePlan plan;
};

class HeldBlocks {
 public:
  using List = std::list<HeldBlock>;

  explicit HeldBlocks(HeldMemory& account) : account_(account) {}

  static Bytes cost_of(const Block& block) { return round_up(block.segment.size, driver_page_size); }

  void add(List blocks) {
    const LockGuard guard(lock_);
    for (const HeldBlock& held : blocks) account_.add(cost_of(held.block));
    blocks_.splice(blocks_.end(), blocks);
    is_empty_.set(blocks_.empty());
  }

  // The oldest block that `matches` takes, as a list of one, or else an empty list. `matches` runs under the
  // lock.
  template <typename Matches>
  List take_first(Matches matches) {
    List taken;
    const LockGuard guard(lock_);
    const auto found = std::ranges::find_if(blocks_, matches);
    if (found == blocks_.end()) return taken;
    account_.remove(cost_of(found->block));
    taken.splice(taken.end(), blocks_, found);
    is_empty_.set(blocks_.empty());
    return taken;
  }

  bool is_empty() const { return is_empty_.get(); }

 private:
  HeldMemory& account_;
  Lock lock_{LockRank::quarantine};
  List blocks_;  // oldest first; HeldMemory's bound keeps it short
  RelaxedAtomic<bool> is_empty_{true};
};

}  // namespace zemem
