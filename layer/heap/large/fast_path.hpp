// The steady allocation and free of a block with a segment of its own, through the thread's cache. They take
// no lock, and return false without any change if a slower path must decide.
#pragma once

#include "heap/thread_state.hpp"
#include "heap/tracker.hpp"

namespace zemem {

// `is_small` says that the size is within the pool threshold.
[[gnu::always_inline]] inline bool try_reuse_quickly(const PoolKey& key, Bytes size, Bytes alignment,
                                                     bool is_small, void** pointer) {
  ThreadState* thread = this_thread_state;
  if (thread == nullptr || thread->tracker == nullptr || size - 1 >= ThreadLargeCache::largest_segment ||
      (alignment & (alignment - 1)) != 0 || !thread->enter())
    return false;
  ThreadLargeCache* cache = thread->large_caches.find(key);
  Sampler& sampler = is_small ? thread->sampler : thread->large_sampler;
  LargeBlock* block = nullptr;
  if (cache != nullptr && !sampler.is_due(size) && (is_small || thread->reuse_rate.is_known_to_be_high())) {
    block = cache->take_likeliest(LargeFit::of(size, 0, is_small, key.kind), [&](const LargeBlock& cached) {
      return is_aligned(cached.segment.range.base, alignment) &&
             slack_in(cached.segment.range.size, size, cache->has_pool_in_driver()) <= cached.slack &&
             (key.kind != Kind::shared || cached.born.get() == cache->progress().latest());
    });
  }
  if (block != nullptr) [[likely]] {
    block->hand_out(size, cache->progress().latest());
    if (!is_small) thread->reuse_rate.count_quickly();
    sampler.skip(size);
    thread->count_cached(cache->owner(), static_cast<std::int64_t>(size));
    thread->calls.push({block->base.get(), size, key.kind});
    *pointer = pointer_to(block->base.get());
  }
  thread->leave();
  return block != nullptr;
}

// The part of try_cache_quickly() that runs inside the thread's state.
[[gnu::always_inline]] inline bool try_put_in_thread_cache(ThreadState& thread, LargeBlock& block,
                                                           ze_context_handle_t context, Address address,
                                                           FreePolicy policy) {
  ThreadLargeCache* cache = thread.large_caches.find(block.thread_cache.get());
  if (cache == nullptr || cache->key().context != context) return false;
  const Progress& progress = cache->progress();
  WorkMark work;
  if (!progress.is_idle()) {
    if (!is_simple_free(progress, address, policy)) return false;
    work = progress.kernels();
  }
  const SlotState state = block.metadata.load();
  if (!state.is_plain() || !block.metadata.replace(state, state.freed())) [[unlikely]]
    return false;
  // Until the swap, a racing free of the same block could have passed its record on to another block.
  const Kind kind = cache->key().kind;
  const Bytes size = block.size.get();
  if (block.base.get() != address || block.thread_cache.get() != cache->id() ||
      block.context_state.get() != ContextState::alive || !cache->has_room_for(block) ||
      (kind == Kind::shared && block.born.get() != progress.latest()) ||
      (work.ticket != 0 && would_stay_in_sycls_pool(cache->sycl(), kind, size))) [[unlikely]] {
    block.metadata.store(state);
    return false;
  }
  block.note_free(work, policy);
  cache->put(block);
  thread.count_cached(cache->owner(), -static_cast<std::int64_t>(size));
  thread.calls.push({address, size, {}, true});
  return true;
}

[[gnu::always_inline]] inline bool try_cache_quickly(ze_context_handle_t context, Address address,
                                                     FreePolicy policy) {
  ThreadState* thread = this_thread_state;
  if (thread == nullptr || thread->tracker == nullptr) return false;
  LargeBlock* block = thread->tracker->find_cacheable(address);
  if (block == nullptr || !thread->enter()) return false;
  const bool is_cached = try_put_in_thread_cache(*thread, *block, context, address, policy);
  thread->leave();
  return is_cached;
}

}  // namespace zemem
