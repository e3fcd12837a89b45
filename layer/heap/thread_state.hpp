// What the layer keeps for one thread: its caches, its sampler, and its latest allocations and frees.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "heap/large/reuse_rate.hpp"
#include "heap/large/thread_large_caches.hpp"
#include "heap/sampler.hpp"
#include "heap/slab/thread_cache.hpp"
#include "support/ring.hpp"

namespace zemem {

class Tracker;

struct RecentCall {
  Address address = 0;  // 0 if an allocation failed
  Bytes size = 0;
  Kind kind = Kind::host;  // of an allocation
  bool is_free = false;
};

// Reused by later threads, never destroyed. The thread itself gets at it through enter() or an Access. Other
// threads come only through Threads::for_each, to drain the caches or to read them.
struct alignas(64) ThreadState {
  // An asymmetric fence, so that the owner needs no atomic instruction. The owner sets a flag with a plain
  // store and then checks that the lock is free. Another thread takes the lock, pays for a membarrier system
  // call, and then waits for the flag to clear. One of the two is sure to see the other.
  bool enter() {
    is_entered.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (lock.is_free()) [[likely]]
      return true;
    leave();
    return false;
  }
  void leave() { is_entered.store(false, std::memory_order_release); }

  // The owner's access outside the fast paths. It enters, or else waits for the lock. Other threads may be
  // waiting for it to end, so it must not last over a driver call, a wait or an unwind.
  class Access {
   public:
    explicit Access(ThreadState& state) : state_(state), has_entered_(state.can_enter && state.enter()) {
      has_entered_ ? Lock::note_taken(LockRank::thread) : state.lock.lock();
    }
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access() {
      if (!has_entered_) {
        state_.lock.unlock();
        return;
      }
      Lock::note_released(LockRank::thread);
      state_.leave();
    }

   private:
    ThreadState& state_;
    bool has_entered_;
  };

  static constexpr unsigned guess_bits = 5;
  // Spreads contexts and devices over by_key, so that a thread can alternate between them at full speed.
  static std::size_t guess_index(const PoolKey& key) {
    const auto mixed = static_cast<std::uint32_t>(address_of(key.context) ^ address_of(key.device));
    return (mixed * 0x9E3779B1U) >> (32 - guess_bits);
  }

  Lock lock{LockRank::thread};
  std::atomic<bool> is_entered{false};
  bool can_enter = false;  // the kernel has membarrier
  Sampler sampler;         // only for the owner
  // Where the fast paths look for a slot and a cache. They check the cache that they find, which is never
  // null.
  RunMap::Reader runs;
  std::array<std::array<ThreadCache*, std::size_t{1} << guess_bits>, kind_count> by_key;
  std::array<ThreadCache*, std::size_t{1} << guess_bits> by_pool;
  Ring<RecentCall, 16> calls;

  // For blocks with a segment of their own. Only the owner uses the first two.
  const Tracker* tracker = nullptr;  // where the fast path looks them up; null until there is a cache
  Sampler large_sampler;
  ReuseRate reuse_rate;
  ThreadLargeCaches large_caches;

  // Beyond this number the oldest cache is dropped, so that a search stays short with thousands of contexts.
  static constexpr std::size_t most_caches = 128;
  std::vector<std::unique_ptr<ThreadCache>> caches;
  ThreadState* next_unused = nullptr;
  std::size_t number;
  // For zeDriverGetLastErrorDescription, and only for the owner: the layer's explanation of the thread's
  // latest failure, and what the driver's own description was at that moment.
  std::string failure;
  std::string drivers_failure;
  std::int64_t thread_id = 0;  // 0 while no thread has it

  ThreadState(std::size_t index, Statistics& statistics);

  ThreadCache*& guess_for(PoolId pool) { return by_pool[pool % by_pool.size()]; }
  // These also make the cache the one that the fast paths find. Null if there is none for an open pool.
  ThreadCache* cache_for(const PoolKey& key);
  // Makes one if need be. Null if the pool is not open.
  ThreadCache* cache_for(Pool& pool, Bytes largest_request);

  // Drains and drops the caches for which `matches` is true. Their pools then have slabs to purge.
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
  // Counts a reuse from the large cache (bytes > 0) or a free into it, until the next publish().
  void count_cached(Owner owner, std::int64_t bytes) {
    if (owner.kind != pending_owner_.kind || owner.device != pending_owner_.device) [[unlikely]] {
      publish();
      pending_owner_ = owner;
    }
    pending_.bytes += bytes;
    pending_.highest_bytes = std::max(pending_.highest_bytes, pending_.bytes);
    pending_.pooled_requests = pending_.requests += bytes > 0 ? 1 : 0;
  }
  // Enters all that this thread has counted in the statistics.
  void publish();

 private:
  void forget_guesses();
  ThreadCache* guess(ThreadCache& cache);

  Statistics& statistics_;
  Owner pending_owner_;
  Demand pending_;
};

// Null until the thread's first slow call. Initial-exec, because a call to find it would cost a quarter of
// the fast path.
extern constinit thread_local ThreadState* this_thread_state __attribute__((tls_model("initial-exec")));

}  // namespace zemem
