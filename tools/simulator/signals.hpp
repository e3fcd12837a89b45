// Keeps the simulator and its engine from disturbing the program's signals.
#pragma once

#include <array>
#include <csignal>

namespace zemem::sim {

// A thread that is started while this object exists receives none of the signals that are sent to the
// process. Its own faults stay unblocked, because a blocked fault ends the process without calling any
// handler.
class ProgramSignalsBlocked {
 public:
  ProgramSignalsBlocked() {
    const sigset_t blocked = mask();
    pthread_sigmask(SIG_SETMASK, &blocked, &before_);
  }
  ProgramSignalsBlocked(const ProgramSignalsBlocked&) = delete;
  ~ProgramSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  // Whether a thread has this mask, as all do that the simulator or an engine has started.
  static bool has_made(const sigset_t& threads) {
    const sigset_t own = mask();
    for (int number = 1; number <= SIGSYS; ++number) {
      const bool can_be_blocked = number != SIGKILL && number != SIGSTOP;
      if (can_be_blocked && sigismember(&threads, number) != sigismember(&own, number)) return false;
    }
    return true;
  }

 private:
  static sigset_t mask() {
    sigset_t blocked{};
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&blocked, fault);
    return blocked;
  }

  sigset_t before_{};
};

// Undoes any change that an OpenCL engine makes, while this object exists, to the signal handlers and to this
// thread's alternate stack.
class SignalHandlersKept {
 public:
  SignalHandlersKept() {
    for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &handlers_[number]);
    sigaltstack(nullptr, &stack_);
  }
  SignalHandlersKept(const SignalHandlersKept&) = delete;
  ~SignalHandlersKept() {
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction now {};
      if (sigaction(number, nullptr, &now) == 0 && now.sa_handler != handlers_[number].sa_handler) {
        sigaction(number, &handlers_[number], nullptr);
      }
    }
    sigaltstack(&stack_, nullptr);
  }

 private:
  std::array<struct sigaction, NSIG> handlers_{};
  stack_t stack_{};
};

}  // namespace zemem::sim
