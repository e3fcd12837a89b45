#include "work/work_queue.hpp"

#include <algorithm>

namespace zemem {

void Unwatched::add(const MemoryUse& use, Ticket ticket) {
  if (use.indirect != 0) latest_ = std::max(latest_, ticket);
  indirect_ |= use.indirect;
  for (const NamedBlock& block : use.blocks) {
    if (!block.is_awaited_by_layer) continue;
    latest_ = ticket;
    // Beyond this many blocks the list is dropped, and the commands are treated as using every block.
    constexpr std::size_t most_blocks = 16;
    if (blocks_.size() == most_blocks) indirect_ = all_indirect_access;
    if (indirect_ != all_indirect_access && std::ranges::find(blocks_, block.base) == blocks_.end())
      blocks_.push_back(block.base);
  }
}

void Unwatched::clear() {
  latest_ = 0;
  indirect_ = 0;
  blocks_.clear();
}

bool Unwatched::is_within(const MemoryUse& use) const {
  if (use.indirect == all_indirect_access) return true;
  return (indirect_ & ~use.indirect) == 0 && std::ranges::all_of(blocks_, [&](Address base) {
           return std::ranges::find(use.blocks, base, &NamedBlock::base) != use.blocks.end();
         });
}

}  // namespace zemem
