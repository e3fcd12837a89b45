// Blocks that the program has freed, but whose memory must not be reused until some work has ended.
#pragma once

#include <list>

#include "heap/block.hpp"

namespace zemem {

struct HeldBlock {
  Block block;
  WorkMark work;
};

class HeldBlocks {
 public:
  using List = std::list<HeldBlock>;

  void add(List blocks) {
    const LockGuard guard(lock_);
    for (const HeldBlock& held : blocks) bytes_.set(bytes_.get() + held.block.extent.size);
    blocks_.splice(blocks_.end(), blocks);
  }

  // The oldest block that `matches` takes, as a list of one, or else an empty list. `matches` runs under the
  // lock.
  template <typename Matches>
  List take_first(Matches matches) {
    List taken;
    const LockGuard guard(lock_);
    const auto found = std::ranges::find_if(blocks_, matches);
    if (found == blocks_.end()) return taken;
    bytes_.set(bytes_.get() - found->block.extent.size);
    taken.splice(taken.end(), blocks_, found);
    return taken;
  }

  Bytes bytes() const { return bytes_.get(); }

 private:
  Lock lock_{LockRank::quarantine};
  List blocks_;  // oldest first
  RelaxedAtomic<Bytes> bytes_;
};

}  // namespace zemem
