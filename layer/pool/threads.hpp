// Every thread's state, and what becomes of it when the thread ends or the process forks.
#pragma once

#include <pthread.h>

#include <atomic>
#include <deque>

#include "pool/thread_state.hpp"

namespace zemem {

class Threads {
 public:
  Threads();

  ThreadState& current() { return this_thread_state != nullptr ? *this_thread_state : enrol(); }

  // Calls visit(ThreadState&) with that state's lock held. The caller holds none of them.
  template <typename Visit>
  void for_each(Visit visit) {
    const Guard guard(lock_);
    for (ThreadState& state : states_) {
      const Guard held(state.lock);
      visit(state);
    }
  }

  void publish_all();
  void drain_all();
  void detach_from_closed_pools();

  // The drivers may be gone soon, so a thread that ends must no longer free slabs.
  void wind_down() { is_winding_down_ = true; }
  void restart_in_child();

 private:
  ThreadState& enrol();
  void retire(ThreadState& state);

  pthread_key_t exit_key_{};
  std::atomic<bool> is_winding_down_{false};
  Lock lock_{LockRank::threads};
  std::deque<ThreadState> states_;
};

}  // namespace zemem
