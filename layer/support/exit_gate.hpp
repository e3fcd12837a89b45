// Holds the program's other threads back while the process ends.
//
// At exit the driver's static destructors run, and the loader's finaliser frees its dispatch table. A thread
// that goes on calling them soon crashes. Without the layer the process is usually gone first, but with it
// the leak check comes in between. So from just before all that, a thread that calls the layer waits there.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <mutex>

#include "support/read_mostly_map.hpp"

namespace zemem {

class ExitGate {
 public:
  using Clock = std::chrono::steady_clock;

  // A call that has passed the gate, for as long as it runs. What it calls in turn passes with it.
  class Passage {
   public:
    explicit Passage(ExitGate& gate) : Passage(gate, std::try_to_lock) {
      if (has_passed_) [[likely]]
        return;
      gate.wait();
      enter();
    }
    // For work that can be left undone. It never waits, and does not pass once exit has begun.
    Passage(ExitGate& gate, std::try_to_lock_t /*tag*/)
        : count_(gate.passages_[pthread_self() * golden_ratio >> 60].count) {
      enter();
      if (depth == 1 && gate.has_closed_) [[unlikely]]
        leave();
    }
    Passage(const Passage&) = delete;
    Passage& operator=(const Passage&) = delete;
    ~Passage() {
      if (has_passed_) leave();
    }

    bool has_passed() const { return has_passed_; }

   private:
    void enter() {
      has_passed_ = true;
      if (depth++ == 0) ++count_;
    }
    void leave() {
      has_passed_ = false;
      if (--depth == 0) --count_;
    }

    static constinit inline thread_local unsigned depth __attribute__((tls_model("initial-exec"))) = 0;

    std::atomic<int>& count_;
    bool has_passed_ = false;
  };

  // Never for good, because a destructor or a later exit handler may wait for one of those threads.
  // The calling thread can still pass.
  void close_for(Clock::duration time);
  // Until the calls that have passed have returned, or the time is over: one may wait for this thread.
  void wait_for_passages(Clock::duration time) const;
  static void let_this_thread_pass();
  void restart_in_child();

  bool stops_this_thread() const;
  void wait(Clock::time_point deadline = Clock::time_point::max()) const;
  // For a call that is too quick to be counted.
  void wait_if_closed() const {
    if (has_closed_.load(std::memory_order_relaxed)) [[unlikely]]
      wait();
  }

 private:
  // Several, so that threads do not share a cache line.
  struct alignas(64) Counter {
    std::atomic<int> count{0};
  };

  std::atomic<bool> has_closed_{false};
  std::atomic<Clock::time_point> opens_at_{};
  std::array<Counter, 16> passages_{};
};

inline constinit ExitGate exit_gate;

}  // namespace zemem
