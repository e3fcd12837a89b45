// Every thread's state, and what becomes of it when the thread ends or the process forks.
#pragma once

#include <pthread.h>

#include <deque>

#include "heap/thread_state.hpp"
#include "support/process_barrier.hpp"
#include "support/relaxed_atomic.hpp"

namespace zemem {

class Threads {
 public:
  explicit Threads(Statistics& statistics);

  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  // The layer's own is never destroyed. A test's is, once its other threads have ended.
  ~Threads();

  ThreadState& current() { return this_thread_state != nullptr ? *this_thread_state : enroll(); }

  // Whether threads may enter their state without its lock.
  bool allows_fast_path() const { return has_barrier_; }

  // Calls visit(ThreadState&) while every thread is kept out of its state. The caller is outside its own.
  template <typename Visit>
  void for_each(Visit visit) {
    const LockGuard guard(lock_);
    const Pause pause(*this);
    for (ThreadState& state : states_) visit(state);
  }
  // With the list's lock and every state's held.
  void wait_until_all_have_left();

  void publish_all();
  // The caches of one context, or of all for null.
  void drain(ze_context_handle_t context);
  void detach_from_closed_pools();

  // At exit. A thread that ends from now on keeps its caches: emptying them could call a driver that is gone.
  void stop_retiring() { is_exiting_.set(true); }
  void restart_in_child();

 private:
  struct Pause {
    explicit Pause(Threads& paused);
    ~Pause();
    Threads& threads;
  };

  ThreadState& enroll();
  void retire(ThreadState& state);

  // The ThreadSanitizer of a host program cannot see the fence, and would report a block's reuse as a race.
  const bool has_barrier_ = !is_hidden_from_thread_sanitizer() && enable_process_barrier();
  Statistics& statistics_;
  pthread_key_t exit_key_{};
  RelaxedAtomic<bool> is_exiting_;
  Lock lock_{LockRank::threads};
  std::deque<ThreadState> states_;
  ThreadState* unused_ = nullptr;  // chained by next_unused
};

}  // namespace zemem
