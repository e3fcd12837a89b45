// The steady allocation and free of shared memory that is reused whole, in basic mode. Each gives false,
// having changed nothing, if the general path must decide.
#pragma once

#include "intercept/reclaim.hpp"

namespace zemem {

inline bool try_reuse_whole(const PoolKey& key, Bytes size, void** pointer) {
  Layer& state = layer();
  ThreadState* thread = this_thread_state;
  Driver* driver = state.drivers.known(key.context);
  if (thread == nullptr || driver == nullptr) return false;
  const auto cached = take_cached(*driver, key, WholeCache::capacity_for(size), unit_size);
  if (!cached) return false;

  Owner owner;
  driver->ledger.with_block_at(cached->base, [&](Block& block) {
    block.life = Life::live;
    block.range.size = size;
    block.allocated_at = StackId::none;
    block.id = 0;
    block.has_extras = false;
    block.allocated_during = state.submissions.mark();
    owner = block.owner;
    return true;
  });
  const ThreadState::Own own(*thread);
  thread->add_demand(state.accounts, owner, static_cast<std::int64_t>(size));
  thread->calls.push({cached->base, size, Kind::shared});
  *pointer = pointer_to(cached->base);
  return true;
}

inline bool try_cache_whole(ze_context_handle_t context, Address address) {
  Layer& state = layer();
  ThreadState* thread = this_thread_state;
  Driver* driver = state.drivers.known(context);
  if (thread == nullptr || driver == nullptr || !driver->whole_cache.is_in_use() ||
      driver->ledger.has_aliases())
    return false;

  Owner owner;
  Bytes size = 0;
  const bool is_cached = driver->ledger.with_block_at(address, [&](Block& block) {
    if (block.life != Life::live || block.context != context || block.has_extras ||
        !is_reusable(*driver, block) || !driver->whole_cache.put_if_room(cache_entry(block))) {
      return false;
    }
    block.life = Life::freed;
    owner = block.owner;
    size = block.range.size;
    return true;
  });
  if (!is_cached) return false;
  const ThreadState::Own own(*thread);
  thread->add_demand(state.accounts, owner, -static_cast<std::int64_t>(size));
  return true;
}

}  // namespace zemem
