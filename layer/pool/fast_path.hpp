// The steady allocation and free. Each gives false, having changed nothing, if the general path must decide.
#pragma once

#include "pool/thread_state.hpp"

namespace zemem {

// For a size from 1 to the threshold, and an alignment of at most unit_size.
[[gnu::always_inline]] inline bool try_allocate_quickly(const PoolKey& key, Bytes size, void** pointer) {
  ThreadState* thread = this_thread_state;
  if (thread == nullptr || !thread->lock.try_lock()) return false;
  const Guard guard(thread->lock, std::adopt_lock);
  ThreadCache& cache = *thread->by_kind[index_of(key.kind)];
  const ClassIndex size_class = class_of(size);
  if (!cache.key().matches_of_same_kind(key) || !cache.has_slot(size_class)) return false;
  const Address address = cache.pop(size_class, size).address;
  thread->calls.push({address, size, key.kind});
  *pointer = pointer_to(address);
  return true;
}

[[gnu::always_inline]] inline bool try_free_quickly(ze_context_handle_t context, Address address) {
  ThreadState* thread = this_thread_state;
  if (thread == nullptr || !thread->lock.try_lock()) return false;
  const Guard guard(thread->lock, std::adopt_lock);
  Slab* slab = thread->map->candidate(address);
  if (slab == nullptr) return false;
  ThreadCache& cache = *thread->by_tag[slab->pool_tag.get()];
  if (cache.pool() != slab->pool.get() || cache.key().context != context) return false;

  unsigned slot = 0;
  const Run* run = slab->run_with_slot_at(address, slot);
  if (run == nullptr) return false;
  BlockWord* word = run->words.get() + slot;
  const BlockState state = word->load();
  const ClassIndex size_class = run->size_class.get();
  if (!state.is_plain() || !word->replace(state, state.freed())) return false;
  if (cache.has_room(size_class, state.size())) {
    cache.push(size_class, {address, word}, state.size());
  } else {
    cache.give(size_class, {address, word}, state.size());
  }
  return true;
}

}  // namespace zemem
