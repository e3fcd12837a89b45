// The step of an allocation or free between the thread's caches and the general path: the thread's arena, or
// the shared cache of large blocks. Each function returns false if the general path must decide. They are
// only for heaps that no other allocator wraps and that are not traced.
#pragma once

#include "heap/large/fast_path.hpp"
#include "heap/slab/fast_path.hpp"
#include "runtime/drivers.hpp"

namespace zemem {

// The largest request that may be served from a thread's cache or its arena.
inline constinit RelaxedAtomic<Bytes> fast_threshold;

// For a request that try_allocate_quickly() has left.
inline bool try_refill(Drivers& drivers, const PoolKey& key, Bytes size, void** pointer) {
  if (!try_allocate_with_refill(key, size, pointer)) return false;
  // With several drivers, finding the right one takes a lock, which only a sampled block is worth.
  if (Sampler& sampler = this_thread_state->sampler; !sampler.is_due(size)) {
    sampler.skip(size);
  } else if (Driver* driver = drivers.known(key.context)) {
    driver->heap.sample_slot(address_of(*pointer));
  }
  return true;
}

inline bool try_reuse(Drivers& drivers, const PoolKey& key, Bytes size, Bytes alignment, void** pointer) {
  ThreadState* thread = this_thread_state;
  Driver* driver = drivers.known(key.context);
  if (thread == nullptr || driver == nullptr || (alignment & (alignment - 1)) != 0) return false;
  const Address address = driver->heap.try_reuse(key, size, alignment);
  if (address == 0) return false;
  *pointer = pointer_to(address);
  const ThreadState::Access access(*thread);
  thread->calls.push({address, size, key.kind});
  return true;
}

inline bool try_cache(Drivers& drivers, ze_context_handle_t context, Address address, FreePolicy policy) {
  Driver* driver = drivers.known(context);
  return driver != nullptr && driver->heap.try_cache(context, address, policy);
}

}  // namespace zemem
