// The layer's lock. All of them are known to one list, so that fork can take them in a safe order.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "support/thread_sanitizer.hpp"

namespace zemem {

// A thread that holds a lock takes only locks further down. A lock is created while one further up is held,
// or before the hooks are in place.
enum class LockRank : std::uint8_t {
  report_writer,
  registry,
  reclaim,
  copiers,
  copier,
  pool_set,
  threads,
  thread,
  pool,
  arena,
  slab_store,
  extras,
  table,  // any container that calls nothing while it is locked, except the ranks below
  whole_cache,
  accounts,
  unwinder,
  findings,
  symbols,
  stacks,
  timeline,
  log,
  persistent_memory,
  count
};

// Spins, then yields, then sleeps; so unlocking is one plain store. Never destroyed.
class Lock {
 public:
  explicit Lock(LockRank rank);
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  void lock() {
    if (!try_lock()) wait_and_lock();
    if (is_hidden_from_thread_sanitizer()) [[unlikely]]
      __tsan_acquire(this);
  }
  void unlock() {
    if (is_hidden_from_thread_sanitizer()) [[unlikely]]
      __tsan_release(this);
    holder_.store(nullptr, std::memory_order_release);
  }

  bool is_free() const { return holder_.load(std::memory_order_acquire) == nullptr; }

  // True in a signal handler that interrupted the layer, where waiting for a lock would never end.
  static bool any_held_by_this_thread();
  // From the first rank up to, but not including, the second.
  static void lock_all(LockRank from, LockRank to);
  static void unlock_all();

 private:
  static const void* this_thread() { return __builtin_thread_pointer(); }
  bool try_lock() {
    const void* nobody = nullptr;
    return holder_.compare_exchange_strong(nobody, this_thread(), std::memory_order_acquire,
                                           std::memory_order_relaxed);
  }
  void wait_and_lock();
  template <typename Visit>
  static void for_each(Visit visit, LockRank from = {}, LockRank to = LockRank::count);

  std::atomic<const void*> holder_{nullptr};
  Lock* next_of_rank_ = nullptr;
};

using LockGuard = std::lock_guard<Lock>;

}  // namespace zemem
