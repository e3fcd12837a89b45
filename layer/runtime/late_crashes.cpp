#include "runtime/late_crashes.hpp"

#include <poll.h>

#include <array>
#include <utility>

#include "runtime/runtime.hpp"
#include "support/background_thread.hpp"
#include "support/exit_gate.hpp"
#include "support/no_cancellation.hpp"
#include "support/preload_facts.hpp"
#include "support/signal_chain.hpp"

namespace zemem {
namespace {

// Not SIGABRT, which is raised on purpose.
constexpr std::array fault_signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE};
// A thread may crash with a lock that the leak check needs, such as the dynamic linker's.
constexpr std::chrono::seconds longest_hold{10};

std::atomic<bool> is_holding{false};
std::atomic<bool> has_told_of_crash{false};
// One fault can come here through the handlers of several stages.
thread_local bool was_held __attribute__((tls_model("initial-exec"))) = false;

// Not through the log, which takes a lock. Nor may it wait for stderr, whose reader could be this thread.
void tell_of_crash() {
  const NoCancellation no_cancellation;
  pollfd room{STDERR_FILENO, POLLOUT, 0};
  if (runtime().diagnostics.log.shows(LogLevel::warn) && poll(&room, 1, 0) == 1 &&
      !has_told_of_crash.exchange(true)) {
    write_to_stderr(
        "zemem: a thread crashed while the process was exiting; it is held so that exit can finish\n");
  }
}

void hold_this_thread(int /*signal*/) {
  if (!is_holding || !exit_gate.stops_this_thread() || std::exchange(was_held, true)) return;
  tell_of_crash();
  exit_gate.wait(ExitGate::Clock::now() + longest_hold);
}

// The finaliser of Intel's driver removes the handler. The layer is loaded after the drivers, and so is
// finalised soon after them.
__attribute__((destructor)) void install_if_holding() {
  if (!is_holding) return;
  for (const int number : fault_signals) handle_last(number, hold_this_thread);
}

}  // namespace

void hold_late_crashes() {
  if (!program_has_other_threads()) return;
  is_holding = true;
  install_if_holding();
}

void stop_holding_late_crashes() {
  is_holding = false;
  for (const int number : fault_signals) stop_handling(number);
}

}  // namespace zemem
