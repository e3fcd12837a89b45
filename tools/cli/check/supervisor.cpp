#include "cli/check/supervisor.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "cli/check/processes.hpp"
#include "cli/check/signal_monitor.hpp"
#include "cli/check/terminal_loan.hpp"

namespace zemem::cli {
namespace {

sigset_t every_signal() {
  sigset_t all;
  sigfillset(&all);
  return all;
}

sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

// Lets the signal have its default action on this process. Returns if that action only stops the process.
void act_on_self(int signal) {
  const sigset_t set = only(signal);
  const auto handler = std::signal(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  std::signal(signal, handler);
}

// If the command kept its copies, the other end of a pipe would not notice when the program closes it. The
// command opens its own files with O_CLOEXEC, which no inherited descriptor has.
void close_inherited_descriptors() {
  std::vector<int> numbers;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unreadable))
    numbers.push_back(std::stoi(entry.path().filename()));
  for (const int number : numbers) {
    if (number != STDERR_FILENO && fcntl(number, F_GETFD) == 0) close(number);
  }
}

pid_t start_child(const std::function<int()>& become_program) {
  const sigset_t all = every_signal();
  sigset_t inherited_mask;
  sigprocmask(SIG_SETMASK, &all, &inherited_mask);
  // If SIGCHLD is ignored, Linux discards a child's status.
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);
  const pid_t command = getpid();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child != 0) return child;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != command) raise(SIGKILL);
  std::signal(SIGCHLD, inherited_action);
  sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
  _exit(become_program());
}

// `timeout` signals its child and then the whole group, and an ordinary program would get the two merged into
// one. So this process lets the sender finish before it asks whether the group got the signal. Real-time
// signals never merge.
void let_sender_finish(const siginfo_t& signal) {
  if (signal.si_code != SI_USER || signal.si_signo >= SIGRTMIN || signal.si_signo == SIGCONT) return;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(250);
  while (state_of(signal.si_pid).value_or(ProcessState{}).is_running() &&
         std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void pass_on(const siginfo_t& signal, pid_t program, SignalMonitor& monitor) {
  const int number = signal.si_signo;
  const bool is_from_program = signal.si_code <= 0 && signal.si_pid == program;
  if (signal.si_code == SI_USER && monitor.is(signal.si_pid)) return;
  if (!is_from_program) let_sender_finish(signal);
  if (monitor.went_to_group(number)) {
    if (is_from_program || getpgid(program) == getpgrp()) return;
    // A program such as `timeout` has made its own group, and so missed the signal. Without the command as
    // its parent, it would have led this group.
    if (getpgrp() == getpid()) {
      kill(-program, number);
    } else if (signal.si_code == SI_USER && signal.si_pid == getppid()) {
      // The parent's signal to this process alone may have merged with the group's, which the program missed.
      kill(program, number);
    }
  } else if (is_from_program) {
    // The program's signal to its parent is meant for whoever started the command, as when a server says that
    // it is ready.
    if (getppid() != 0) kill(getppid(), number);
  } else if (signal.si_code == SI_QUEUE) {
    sigqueue(program, number, signal.si_value);
  } else {
    kill(program, number);
  }
}

// Leaves an ended program unreaped, so that its process id cannot be reused while the monitor still has it.
std::optional<Ending> follow_program(pid_t program, SignalMonitor& monitor, const TerminalLoan& terminal) {
  // A pending SIGCONT is passed on first, because stopping this process would discard it.
  const sigset_t resumption = only(SIGCONT);
  const timespec at_once{};
  if (siginfo_t signal{}; sigtimedwait(&resumption, &signal, &at_once) > 0) pass_on(signal, program, monitor);
  siginfo_t change{};
  if (waitid(P_PID, program, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid != 0) {
    if ((change.si_status == SIGTTIN || change.si_status == SIGTTOU) && terminal.lend_if_needed())
      return std::nullopt;
    // The shell waits for this process, and has to see it stop.
    monitor.resume_with_program();
    act_on_self(change.si_status);
  }
  change = {};
  if (waitid(P_PID, program, &change, WEXITED | WNOHANG | WNOWAIT) != 0 || change.si_pid == 0)
    return std::nullopt;
  return change.si_code == CLD_EXITED ? Ending{change.si_status}
                                      : Ending{128 + change.si_status, change.si_status};
}

// The command inherits every orphan.
void reap_others(pid_t program) {
  for (siginfo_t ended{}; waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0; ended = {}) {
    if (ended.si_pid == 0 || ended.si_pid == program) return;
    waitpid(ended.si_pid, nullptr, 0);
  }
}

Ending wait_for_end(pid_t program, const std::function<void()>& clean_up) {
  SignalMonitor monitor(program, clean_up);
  const sigset_t all = every_signal();
  const TerminalLoan terminal(program);
  // Nothing tells this process that one of the program's children has stopped.
  const timespec poll_period{.tv_sec = 0, .tv_nsec = 100'000'000};
  for (;;) {
    siginfo_t signal{};
    if (sigtimedwait(&all, &signal, terminal.is_possible() ? &poll_period : nullptr) < 0) {
      if (errno == EAGAIN) terminal.lend_if_needed();
    } else if (signal.si_signo != SIGCHLD) {
      pass_on(signal, program, monitor);
    } else if (const auto ending = follow_program(program, monitor, terminal)) {
      return *ending;
    } else {
      reap_others(program);
    }
  }
}

}  // namespace

Ending supervise(const std::function<int()>& become_program, const std::function<void()>& clean_up) {
  const pid_t program = start_child(become_program);
  close_inherited_descriptors();
  const Ending ending = wait_for_end(program, clean_up);
  waitpid(program, nullptr, 0);
  return ending;
}

void release_signals() {
  sigset_t signals = every_signal();
  const timespec at_once{};
  while (sigtimedwait(&signals, nullptr, &at_once) > 0) {
  }
  // A problem with the command's own output must not replace the program's status.
  for (const int kept : {SIGPIPE, SIGXFSZ, SIGTTOU}) sigdelset(&signals, kept);
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
}

void die_by(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  act_on_self(signal);
}

}  // namespace zemem::cli
