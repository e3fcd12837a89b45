#include "support/exit_gate.hpp"

#include <algorithm>
#include <thread>

#include "support/background_thread.hpp"
#include "support/lock.hpp"
#include "support/no_cancellation.hpp"
#include "support/signal_chain.hpp"

namespace zemem {
namespace {

// A thread may crash with a lock that the leak check needs, such as one of malloc's.
constexpr std::chrono::seconds longest_wait_after_crash{10};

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

// Called again for each stage of the exit, as a driver's destructor may have put its old handler back.
void ExitGate::hold_crashes() {
  if (!program_has_other_threads()) return;
  holds_crashes_ = true;
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    handle_first(number, [](int /*number*/, const siginfo_t& signal, void* /*context*/) {
      exit_gate.wait_after_crash(signal);
      return false;
    });
  }
}

void ExitGate::wait_after_crash(const siginfo_t& signal) const {
  // Not one that was sent with kill.
  const bool is_crash = signal.si_code > 0 || (signal.si_code == SI_TKILL && signal.si_pid == getpid());
  if (is_crash && holds_crashes_) wait(Clock::now() + longest_wait_after_crash);
}

void ExitGate::wait(Clock::time_point deadline) const {
  // A callback of the program's may call the layer from within the layer.
  if (may_pass_exit_gate || Lock::any_held_by_this_thread()) return;
  const NoCancellation no_cancellation;
  while (Clock::now() < std::min(opens_at_.load(), deadline))
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

void ExitGate::restart_in_child() {
  opens_at_ = Clock::time_point{};
  for (Counter& counter : passages_) counter.count = 0;
}

}  // namespace zemem
