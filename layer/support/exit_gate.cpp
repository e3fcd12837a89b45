#include "support/exit_gate.hpp"

#include <algorithm>
#include <thread>

#include "support/lock.hpp"
#include "support/no_cancellation.hpp"

namespace zemem {
namespace {

thread_local bool may_pass_exit_gate __attribute__((tls_model("initial-exec"))) = false;

}  // namespace

void ExitGate::let_this_thread_pass() { may_pass_exit_gate = true; }

void ExitGate::close_for(Clock::duration time) {
  let_this_thread_pass();
  opens_at_ = Clock::now() + time;
  has_closed_ = true;
}

void ExitGate::wait_for_passages(Clock::duration time) const {
  const auto is_busy = [](const Counter& counter) { return counter.count > 0; };
  for (const auto deadline = Clock::now() + time;
       std::ranges::any_of(passages_, is_busy) && Clock::now() < deadline;)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
}

bool ExitGate::stops_this_thread() const {
  // A callback of the program's may call the layer from within the layer.
  return !may_pass_exit_gate && !Lock::any_held_by_this_thread() && Clock::now() < opens_at_.load();
}

void ExitGate::wait(Clock::time_point deadline) const {
  const NoCancellation no_cancellation;
  while (stops_this_thread() && Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

void ExitGate::restart_in_child() {
  opens_at_ = Clock::time_point{};
  for (Counter& counter : passages_) counter.count = 0;
}

}  // namespace zemem
