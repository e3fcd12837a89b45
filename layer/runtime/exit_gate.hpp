// Holds the program's other threads back while the process ends.
//
// The loader's finaliser frees its dispatch table, and a thread that goes on calling through it crashes as
// soon as that memory is reused. Without the layer the process is gone microseconds later. With it the leak
// check comes first. So from just before that finaliser, a thread that calls the layer waits there.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "support/lock.hpp"
#include "support/no_cancellation.hpp"

namespace zemem {

class ExitGate {
 public:
  using Clock = std::chrono::steady_clock;

  // Never for good, because a finaliser or a later exit handler may wait for one of those threads.
  // The calling thread can still pass.
  void close_for(Clock::duration time) {
    let_this_thread_pass();
    opens_at_ = Clock::now() + time;
    has_closed_ = true;
  }
  static void let_this_thread_pass() { may_pass = true; }

  void wait_if_closed() const {
    if (has_closed_.load(std::memory_order_relaxed)) [[unlikely]]
      wait();
  }

 private:
  [[gnu::noinline, gnu::cold]] void wait() const {
    // A callback of the program's may call the layer from within the layer.
    if (may_pass || Lock::any_held_by_this_thread()) return;
    const NoCancellation no_cancellation;
    while (Clock::now() < opens_at_.load()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }

  static constinit inline thread_local bool may_pass __attribute__((tls_model("initial-exec"))) = false;
  std::atomic<bool> has_closed_{false};
  std::atomic<Clock::time_point> opens_at_{};
};

inline constinit ExitGate exit_gate;

}  // namespace zemem
