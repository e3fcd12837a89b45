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

// These two end a free that needs more than the steady case. They are out of line, so that the steady free
// makes no call and saves few registers.
[[gnu::noinline]] inline ze_result_t give_and_leave(ThreadCache& cache, Slot slot, ClassIndex size_class,
                                                    bool is_evacuating, Bytes size) {
  Pool& pool = *cache.pool();
  cache.give({slot, size_class, is_evacuating}, size, {}, FreePolicy::plain);
  this_thread_state->leave();
  pool.purge_if_due();
  return ZE_RESULT_SUCCESS;
}

[[gnu::noinline]] inline ze_result_t finish_hold_and_leave(ThreadCache& cache) {
  Pool& pool = *cache.pool();
  cache.finish_hold();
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
  RunMap::Facts found;
  if (!thread->runs.find(address, found)) [[unlikely]]
    return give_up();
  ThreadCache& cache = *thread->guess_for(found.pool);
  if (cache.pool_id() != found.pool || cache.key().context != context) [[unlikely]]
    return give_up();

  WorkMark work;
  if (!cache.progress().is_idle()) [[unlikely]] {
    if (!is_simple_free(cache.progress(), address, policy)) return give_up();
    work = cache.progress().kernels();
  }
  const SlotState state = found.metadata->load();
  if (!state.is_plain() || !found.metadata->replace(state, state.freed())) [[unlikely]]
    return give_up();
  thread->calls.push({address, state.size(), {}, true});
  const Slot slot{address, found.metadata};
  if (work.ticket != 0) [[unlikely]] {
    if (!cache.hold({slot, found.size_class, found.is_evacuating}, state.size(), work, policy))
      return finish_hold_and_leave(cache);
  } else if (found.is_evacuating || !cache.has_room(found.size_class, state.size())) [[unlikely]] {
    return give_and_leave(cache, slot, found.size_class, found.is_evacuating, state.size());
  } else {
    cache.push(found.size_class, slot, state.size());
  }
  thread->leave();
  return ZE_RESULT_SUCCESS;
}

}  // namespace zemem
