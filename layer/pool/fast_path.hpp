// The steady allocation and free. Each gives false, having changed nothing, if the general path must decide.
#pragma once

#include "pool/thread_state.hpp"

namespace zemem {

// For a size from 1 to the threshold, and an alignment of at most unit_size.
[[gnu::always_inline]] inline bool try_allocate_quickly(const PoolKey& key, Bytes size, void** pointer) {
  ThreadState* thread = this_thread_state;
  if (thread == nullptr || !thread->enter()) [[unlikely]]
    return false;
  ThreadCache& cache = *thread->by_kind[index_of(key.kind)];
  const ClassIndex size_class = class_of(size);
  const bool can_serve = cache.key().matches_of_same_kind(key) && cache.has_slot(size_class);
  if (can_serve) [[likely]] {
    const Address address = cache.pop(size_class, size).address;
    thread->calls.push({address, size, key.kind});
    *pointer = pointer_to(address);
  }
  thread->leave();
  return can_serve;
}

// The same where the cache is empty, but its arena is not.
inline bool try_allocate_with_refill(const PoolKey& key, Bytes size, void** pointer) {
  ThreadState* thread = this_thread_state;
  if (thread == nullptr) return false;
  const ThreadState::Own own(*thread);
  ThreadCache& cache = *thread->by_kind[index_of(key.kind)];
  if (cache.pool() == nullptr || !cache.key().matches_of_same_kind(key)) return false;
  const Slot slot = cache.take_from_own_arena(class_of(size), size);
  if (slot.word == nullptr) return false;
  thread->calls.push({slot.address, size, key.kind});
  *pointer = pointer_to(slot.address);
  return true;
}

// Out of line, so that the steady free makes no call and saves no registers.
[[gnu::noinline]] inline ze_result_t give_and_leave(ThreadCache& cache, ClassIndex size_class, Slot slot,
                                                    Bytes size) {
  cache.give(size_class, slot, size);
  this_thread_state->leave();
  return ZE_RESULT_SUCCESS;
}

// Gives the result of `otherwise()` if the address is not a plain live block of a cached pool.
template <typename Otherwise>
[[gnu::always_inline]] inline ze_result_t free_quickly_or(ze_context_handle_t context, Address address,
                                                          Otherwise otherwise) {
  ThreadState* thread = this_thread_state;
  if (thread == nullptr || !thread->enter()) [[unlikely]]
    return otherwise();
  const auto give_up = [&] {
    thread->leave();
    return otherwise();
  };
  const auto [slab, origin] = thread->slabs.candidate(address);
  if (slab == nullptr) [[unlikely]]
    return give_up();
  unsigned slot = 0;
  const Run* run = slab->run_with_slot_at(address - origin, slot);
  if (run == nullptr) [[unlikely]]
    return give_up();
  ThreadCache& cache = *thread->by_tag[slab->pool_tag.get()];
  if (cache.pool() != slab->pool.get() || cache.key().context != context) [[unlikely]]
    return give_up();

  BlockWord* word = run->words.get() + slot;
  const ClassIndex size_class = run->size_class.get();
  const BlockState state = word->load();
  if (!state.is_plain() || !word->replace(state, state.freed())) [[unlikely]]
    return give_up();
  if (!cache.has_room(size_class, state.size())) [[unlikely]]
    return give_and_leave(cache, size_class, {address, word}, state.size());
  cache.push(size_class, {address, word}, state.size());
  thread->leave();
  return ZE_RESULT_SUCCESS;
}

}  // namespace zemem
