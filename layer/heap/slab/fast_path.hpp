// The steady allocation and free of a block in a slab, which the hooks inline. They take no lock, and change
// nothing if the general path must decide.
#pragma once

#include "heap/thread_state.hpp"
#include "support/best_effort.hpp"

namespace zemem {

// For a size from 1 to the threshold, and an alignment of at most unit_size.
[[gnu::always_inline]] inline bool try_allocate_quickly(const PoolKey& key, Bytes size, void** pointer) {
  ThreadState* thread = this_thread_state;
  if (thread == nullptr || !thread->enter()) [[unlikely]]
    return false;
  ThreadCache& cache = *thread->by_key[index_of(key.kind)][ThreadState::guess_index(key)];
  const ClassIndex size_class = class_of(size);
  const bool can_serve =
      cache.key().matches_of_same_kind(key) && cache.has_slot(size_class) && !thread->sampler.is_due(size);
  if (can_serve) [[likely]] {
    const Address address = cache.pop(size_class, size).address;
    thread->sampler.skip(size);
    thread->calls.push({address, size, key.kind});
    *pointer = pointer_to(address);
  }
  thread->leave();
  return can_serve;
}

// The same where the thread's cache must be searched for, or refilled from its arena, or the block is due to
// be sampled. The caller counts the block in the thread's sampler.
inline bool try_allocate_with_refill(const PoolKey& key, Bytes size, void** pointer) {
  ThreadState* thread = this_thread_state;
  if (thread == nullptr) return false;
  Pool* pool = nullptr;
  {
    const ThreadState::Access access(*thread);
    ThreadCache* cache = thread->cache_for(key);
    if (cache == nullptr) return false;
    Slot slot;
    const SlotState state = SlotState::live(size, cache->progress().latest());
    best_effort([&] { slot = cache->take({class_of(size)}, state, Search::own_arena); });
    if (slot.metadata == nullptr) return false;
    thread->calls.push({slot.address, size, key.kind});
    *pointer = pointer_to(slot.address);
    pool = cache->pool();
  }
  pool->purge_if_due();
  return true;
}

// Out of line, so that the steady free makes no call and saves no registers.
[[gnu::noinline]] inline ze_result_t give_and_leave(ThreadCache& cache, ClassIndex size_class, Slot slot,
                                                    Bytes size, FreePolicy policy) {
  Pool& pool = *cache.pool();
  cache.hold(size_class, slot, size, cache.progress().kernels(), policy);
  this_thread_state->leave();
  pool.purge_if_due();
  return ZE_RESULT_SUCCESS;
}

// Gives the result of `otherwise()` if the address is not a plain live block of a pool that the thread
// caches, or if the work in flight needs a closer look.
template <typename Otherwise>
[[gnu::always_inline]] inline ze_result_t free_quickly_or(ze_context_handle_t context, Address address,
                                                          FreePolicy policy, Otherwise otherwise) {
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

  const bool is_idle = cache.progress().is_idle();
  if (!is_idle && !is_simple_free(cache.progress(), address, policy)) [[unlikely]]
    return give_up();

  SlotMetadata* metadata = run->metadata.get() + slot;
  const ClassIndex size_class = run->size_class.get();
  const SlotState state = metadata->load();
  if (!state.is_plain() || !metadata->replace(state, state.freed())) [[unlikely]]
    return give_up();
  thread->calls.push({address, state.size(), {}, true});
  if (!is_idle || !cache.has_room(size_class, state.size())) [[unlikely]]
    return give_and_leave(cache, size_class, {address, metadata}, state.size(), policy);
  cache.push(size_class, {address, metadata}, state.size());
  thread->leave();
  return ZE_RESULT_SUCCESS;
}

}  // namespace zemem
