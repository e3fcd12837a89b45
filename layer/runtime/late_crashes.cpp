#include "runtime/late_crashes.hpp"

#include <utility>

#include "runtime/runtime.hpp"
#include "support/background_thread.hpp"
#include "support/exit_gate.hpp"
#include "support/preload_facts.hpp"
#include "support/signal_chain.hpp"

namespace zemem {
namespace {

// A thread may crash with a lock that the leak check needs, such as the dynamic linker's.
constexpr std::chrono::seconds longest_hold{10};

std::atomic<bool> is_holding{false};
std::atomic<bool> has_told_of_crash{false};
// One fault can come here through the handlers of several stages.
thread_local bool was_held __attribute__((tls_model("initial-exec"))) = false;

void hold_this_thread(int /*signal*/) {
  if (!is_holding || !exit_gate.stops_this_thread() || std::exchange(was_held, true)) return;
  // Not through the log, which takes a lock.
  if (runtime().diagnostics.log.shows(LogLevel::warn) && !has_told_of_crash.exchange(true))
    write_to_stderr(
        "zemem: a thread crashed while the process was exiting; it is held so that exit can finish\n");
  exit_gate.wait(ExitGate::Clock::now() + longest_hold);
}

}  // namespace

void hold_late_crashes() {
  if (!program_has_other_threads()) return;
  is_holding = true;
  // Not SIGABRT, which is raised on purpose.
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) handle_last(number, hold_this_thread);
}

void stop_holding_late_crashes() { is_holding = false; }

}  // namespace zemem
