// The layer's mutex. Each has a rank, which fixes the order in which a thread may take them; fork takes them
// all in that order, so that a child never inherits one that is held.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "support/thread_sanitizer.hpp"

namespace zemem {

// A thread that holds a lock takes only locks further down this list. Debug builds assert that.
enum class LockRank : std::uint8_t {
  // These may be held across a driver call. The allocator's fast paths never take them.
  report_writer,
  cache_decay,
  context_life,
  drivers,
  inspection,
  residency,
  slab_growth,

  // The fast paths may need these, so none is held across a driver call, a wait or an unwind.
  quarantine,
  pools,
  threads,
  thread,  // the one rank of which a thread may hold several
  pool,
  arena,
  large_cache,
  tracker,
  attributes,
  work,
  table,  // any other container that takes only the ranks below while it is locked
  statistics,

  // The locks of the diagnostics.
  unwinder,
  findings,
  symbols,
  stacks,
  timeline,
  log,
  persistent_memory,
  count
};

// This is not a std::mutex for two reasons. A thread's cache needs is_free(). And if the program uses
// ThreadSanitizer, that would abort at fork, when more mutexes are held than it can track.
class Lock {
 public:
  explicit Lock(LockRank rank);
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  // The layer's own locks last as long as the process; tests destroy theirs.
  ~Lock();

  void lock() {
    note_taken(rank_);
    acquire();
  }
  void unlock() {
    release();
    note_released(rank_);
  }
  bool is_free() const { return state_.load(std::memory_order_acquire) == State::free; }

  // True in a signal handler that interrupted the layer, where waiting for a lock would never end.
  static bool any_held_by_this_thread() { return held_count != 0; }
  // For assertions: whether this thread holds no lock that a fast path may need. Always true if assertions
  // are off.
  static bool allows_slow_call();

  // Called around fork. Locks every rank from `from` up to, but not including, `to`.
  static void lock_all(LockRank from, LockRank to);
  static void unlock_all();

  // Records a lock for the assertions. Code that gets a lock's exclusive access in another way calls this
  // too.
  static void note_taken([[maybe_unused]] LockRank rank) {
    ++held_count;
#ifndef NDEBUG
    check_order(rank);
#endif
  }
  static void note_released([[maybe_unused]] LockRank rank) {
    --held_count;
#ifndef NDEBUG
    forget_rank(rank);
#endif
  }

 private:
  // As wide as the kernel's futex, so that std::atomic waits on the value itself.
  enum class State : std::uint32_t { free, held, contended };

  void acquire() {
    State expected = State::free;
    if (!state_.compare_exchange_strong(expected, State::held, std::memory_order_acquire)) [[unlikely]]
      wait_and_acquire();
    if (is_hidden_from_thread_sanitizer()) [[unlikely]]
      __tsan_acquire(this);
  }
  void release() {
    if (is_hidden_from_thread_sanitizer()) [[unlikely]]
      __tsan_release(this);
    if (state_.exchange(State::free, std::memory_order_release) == State::contended) [[unlikely]]
      wake_a_waiter();
  }
  void wait_and_acquire();
  void wake_a_waiter();
  static void check_order(LockRank rank);
  static void forget_rank(LockRank rank);

  static constinit inline thread_local unsigned held_count __attribute__((tls_model("initial-exec"))) = 0;

  std::atomic<State> state_{State::free};
  const LockRank rank_;
  bool is_held_for_fork_ = false;
  Lock* next_of_rank_ = nullptr;
};

using LockGuard = std::lock_guard<Lock>;

}  // namespace zemem
