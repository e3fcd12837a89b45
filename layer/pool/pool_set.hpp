// One driver's pools, and the rules for what may no longer be pooled.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <unordered_set>
#include <vector>

#include "pool/pool.hpp"
#include "pool/threads.hpp"

namespace zemem {

class PoolSet {
 public:
  PoolSet(SlabStore& store, Threads& threads) : store_(store), threads_(threads) {}

  // Null if such requests are pooled no more.
  Pool* pool_for(const PoolKey& key, Owner owner);
  bool is_stopped(const PoolKey& key);

  // When these return, no thread hands out a slot of those pools.
  void stop(Pool& pool);
  void stop(Kind kind);
  void stop(ze_context_handle_t context);
  // Releases the context's empty slabs while it still lives. Its handle may come again, with new pools.
  void orphan(ze_context_handle_t context);

  void release_all_empty();
  void restart_in_child();

  // Calls visit(Pool&) for each pool of this process that may hold a slab.
  void for_each(const std::function<void(Pool&)>& visit);

 private:
  bool is_stopped_locked(const PoolKey& key) const;
  void close_if(const std::function<bool(const Pool&)>& matches);

  SlabStore& store_;
  Threads& threads_;
  Lock lock_{LockRank::pool_set};
  std::deque<Pool> pools_;
  std::array<bool, kind_count> stopped_kinds_{};
  std::unordered_set<ze_context_handle_t> stopped_contexts_;
};

}  // namespace zemem
