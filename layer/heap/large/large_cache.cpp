#include "heap/large/large_cache.hpp"

namespace zemem {

LargeCache::Memory& LargeCache::memory_of(Owner owner) {
  Memory& memory = memories_[owner.memory_slot()];
  if (!memory.limit) memory.limit = limit_.of(owner.device->root->total);
  return memory;
}

void LargeCache::add(Memory& memory, LargeBlock& block) {
  static_assert(bin_of(2 * largest_entry) < std::tuple_size_v<decltype(bins_)>);
  assert(block.is_cacheable && block.metadata.load().is_freed());
  block.cached_in = epoch_;
  bins_[bin_of(block.segment.range.size)].push_front(block);
  memory.blocks.push_front(block);
  memory.cost += cost_of(block);
  entries_.set(entries_.get() + 1);
}

LargeCache::Put LargeCache::put(LargeBlock& block) {
  const LockGuard guard(lock_);
  Memory& memory = memory_of(block.segment.owner);
  if (cost_of(block).bytes > memory.limit) return Put::refused;
  add(memory, block);
  if (memory.is_over_limit()) return Put::stored_past_limit;
  return entries_.get() == 1 ? Put::stored_first : Put::stored;
}

LargeCache::Put LargeCache::reserve_quota(Owner owner, Cost quota) {
  const LockGuard guard(lock_);
  Memory& memory = memory_of(owner);
  if (memory.quotas.entries + quota.entries > most_entries / 4 * 3 ||
      memory.quotas.bytes + quota.bytes > memory.limit.value_or(0) / 4 * 3)
    return Put::refused;
  const bool is_first = memory.quotas.entries == 0;
  memory.quotas += quota;
  memory.cost += quota;
  if (memory.is_over_limit()) return Put::stored_past_limit;
  return is_first ? Put::stored_first : Put::stored;
}

void LargeCache::return_quota(Owner owner, Cost quota, FunctionRef<LargeBlock*()> next) {
  const LockGuard guard(lock_);
  Memory& memory = memory_of(owner);
  memory.quotas -= quota;
  memory.cost -= quota;
  while (LargeBlock* block = next()) add(memory, *block);
}

LargeBlock& LargeCache::remove(LargeBlock& block) {
  Memory& memory = memories_[block.segment.owner.memory_slot()];
  bins_[bin_of(block.segment.range.size)].remove(block);
  memory.blocks.remove(block);
  memory.cost -= cost_of(block);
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

void LargeCache::clear() {
  const LockGuard guard(lock_);
  bins_.fill({});
  memories_.fill({});
  entries_.set(0);
}

}  // namespace zemem
