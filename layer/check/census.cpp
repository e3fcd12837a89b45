#include "check/census.hpp"

#include <algorithm>

namespace zemem {

void Census::count(StackId stack, bool sampled, Bytes bytes, std::uint64_t blocks) {
  Holder& holder = holders_[{stack, sampled}];
  holder = {stack, sampled, holder.bytes + bytes, holder.blocks + blocks};
}

void Census::add(PoolSet& pools, Ledger& ledger, bool records_all, const std::function<bool(Owner)>& counts) {
  ledger.for_each([&](const Block& block) {
    if (block.life != Life::live || block.source == Source::imported || !counts(block.owner)) return;
    // A block from the whole-allocation cache has only the stack of its allocation's first owner.
    const bool sampled = block.allocated_at == StackId::none;
    count(sampled ? block.held_at : block.allocated_at, sampled, block.range.size, 1);
  });
  if (records_all) return;
  pools.for_each([&](Pool& pool) {
    if (!counts(pool.owner())) return;
    pool.for_each_slab([&](const Slab& slab) {
      Holder live;
      for_each_live_slot(
          slab, [&](Range block) { live = {.bytes = live.bytes + block.size, .blocks = live.blocks + 1}; });
      if (live.blocks != 0) count(slab.opened_at, true, live.bytes, live.blocks);
    });
  });
}

std::vector<Holder> Census::largest_first() const {
  std::vector<Holder> holders;
  holders.reserve(holders_.size());
  for (const auto& [place, holder] : holders_) holders.push_back(holder);
  std::ranges::stable_sort(holders, std::greater{}, &Holder::bytes);
  return holders;
}

}  // namespace zemem
