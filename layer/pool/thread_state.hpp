// What the layer keeps for one thread: its caches and its latest allocation calls.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "pool/thread_cache.hpp"
#include "support/ring.hpp"

namespace zemem {

struct RecentCall {
  Address address = 0;  // 0 if it failed
  Bytes size = 0;
  Kind kind = Kind::host;
};

// Reused by later threads, never destroyed. Everything needs `lock`, or for the state's own thread enter().
// Other threads come only through Threads::for_each, to drain the caches or to read them.
struct alignas(64) ThreadState {
  // The own thread's way in without an atomic instruction. It raises a flag and then looks at the lock; a
  // stranger takes the lock, has the kernel run a barrier on every thread, and then looks at the flag.
  bool enter() {
    is_entered.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (lock.is_free()) [[likely]]
      return true;
    leave();
    return false;
  }
  void leave() { is_entered.store(false, std::memory_order_release); }

  // Enters, or else waits for the lock.
  class Own {
   public:
    explicit Own(ThreadState& state) : state_(state), has_entered_(state.can_enter && state.enter()) {
      if (!has_entered_) state.lock.lock();
    }
    Own(const Own&) = delete;
    Own& operator=(const Own&) = delete;
    ~Own() { has_entered_ ? state_.leave() : state_.lock.unlock(); }

   private:
    ThreadState& state_;
    bool has_entered_;
  };

  Lock lock{LockRank::thread};
  std::atomic<bool> is_entered{false};
  bool can_enter = false;  // the kernel has that barrier
  // Guesses for the fast path, which checks them. Never null.
  SlabMap::Finger slabs;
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
  // For one block outside the slabs: an allocation if `bytes` is positive. It waits for publish().
  void add_demand(Accounts& accounts, Owner owner, std::int64_t bytes) {
    if (owner.kind != pending_owner_.kind || owner.device != pending_owner_.device) publish();
    pending_accounts_ = &accounts;
    pending_owner_ = owner;
    pending_.bytes += bytes;
    pending_.highest_bytes = std::max(pending_.highest_bytes, pending_.bytes);
    pending_.pooled_requests = pending_.requests += bytes > 0 ? 1 : 0;
  }
  void publish();

 private:
  void forget_guesses();
  ThreadCache* guess(ThreadCache& cache);

  Accounts* pending_accounts_ = nullptr;
  Owner pending_owner_;
  Demand pending_;
};

// Null until the thread's first slow call. Initial-exec, because a call to find it would cost a quarter of
// the fast path.
extern constinit thread_local ThreadState* this_thread_state __attribute__((tls_model("initial-exec")));

}  // namespace zemem
