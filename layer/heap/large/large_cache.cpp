#include "heap/large/large_cache.hpp"

namespace zemem {

LargeCache::Put LargeCache::put(LargeBlock& block) {
  static_assert(bin_of(2 * largest_entry) < std::tuple_size_v<decltype(bins_)>);
  assert(block.is_cacheable && block.metadata.load().is_freed());
  const LockGuard guard(lock_);
  Memory& memory = memories_[block.segment.owner.memory_slot()];
  if (!memory.limit) memory.limit = limit_.of(block.segment.owner.device->root->total);
  if (cost_of(block) > *memory.limit) return Put::refused;

  block.cached_in = epoch_;
  bins_[bin_of(block.segment.range.size)].push_front(block);
  memory.blocks.push_front(block);
  memory.cost += cost_of(block);
  ++memory.entries;
  entries_.set(entries_.get() + 1);
  if (memory.is_over_limit()) return Put::stored_past_limit;
  return entries_.get() == 1 ? Put::stored_first : Put::stored;
}

LargeBlock& LargeCache::remove(LargeBlock& block) {
  Memory& memory = memories_[block.segment.owner.memory_slot()];
  bins_[bin_of(block.segment.range.size)].remove(block);
  memory.blocks.remove(block);
  memory.cost -= cost_of(block);
  --memory.entries;
  entries_.set(entries_.get() - 1);
  return block;
}

LargeBlock* LargeCache::take_excess(Owner owner, OnTaken on_taken) {
  const LockGuard guard(lock_);
  const Memory& memory = memories_[owner.memory_slot()];
  if (!memory.is_over_limit()) return nullptr;
  on_taken(*memory.blocks.last());
  return &remove(*memory.blocks.last());
}

LargeBlock* LargeCache::take_oldest(ze_context_handle_t context, std::uint32_t age, OnTaken on_taken) {
  const LockGuard guard(lock_);
  for (const Memory& memory : memories_) {
    for (LargeBlock* block = memory.blocks.last(); block != nullptr && epoch_ - block->cached_in >= age;
         block = block->in_age_order.previous) {
      if (context != nullptr && block->segment.context != context) continue;
      on_taken(*block);
      return &remove(*block);
    }
  }
  return nullptr;
}

void LargeCache::next_epoch() {
  const LockGuard guard(lock_);
  ++epoch_;
}

}  // namespace zemem
