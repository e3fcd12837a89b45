// What the layer keeps for one thread: its caches and its latest allocation calls.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "base/ring.hpp"
#include "pool/thread_cache.hpp"

namespace zemem {

struct RecentCall {
  Address address = 0;  // 0 if it failed
  Bytes size = 0;
  Kind kind = Kind::host;
};

// Reused by later threads, never destroyed. Everything needs `lock`, which only its own thread takes in the
// steady state; others take it to drain the caches or to read them.
struct alignas(64) ThreadState {
  Lock lock{LockRank::thread};
  // Guesses for the fast path, which checks them. Never null.
  const SlabMap* map;
  std::array<ThreadCache*, kind_count> by_kind;
  std::array<ThreadCache*, 2 * Pool::tag_count> by_tag;
  Ring<RecentCall, 8> calls;

  std::vector<std::unique_ptr<ThreadCache>> caches;
  std::size_t number;
  // For zeDriverGetLastErrorDescription, and not under the lock: the latest failure, and the driver's text
  // then.
  std::string failure;
  std::string drivers_failure;
  std::int64_t thread_id = 0;  // 0 while no thread has it

  explicit ThreadState(std::size_t index);

  // These also make the cache the fast path's guess.
  ThreadCache* cache_for(const PoolKey& key);
  // Null if the pool is not open.
  ThreadCache* cache_for(Pool& pool, Accounts* accounts, Bytes largest_request);

  // Drains and drops the caches for which `matches` is true. Their pools then have slabs to release.
  template <typename Matches>
  void detach_if(Matches matches) {
    forget_guesses();
    std::erase_if(caches, [&](const std::unique_ptr<ThreadCache>& cache) {
      if (!matches(*cache->pool())) return false;
      cache->drain();
      cache->publish();
      return true;
    });
  }
  void publish();

 private:
  void forget_guesses();
  ThreadCache* guess(ThreadCache& cache);
};

// Null until the thread's first slow call. Initial-exec, because a call to find it would cost a quarter of
// the fast path.
extern constinit thread_local ThreadState* this_thread_state __attribute__((tls_model("initial-exec")));

}  // namespace zemem
