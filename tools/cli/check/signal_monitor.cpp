#include "cli/check/signal_monitor.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <string_view>
#include <utility>

#include "cli/check/processes.hpp"

namespace zemem::cli {
namespace {

// A request is one byte: a signal's number, or this.
constexpr char resume_request = 0;
constexpr int poll_period_milliseconds = 100;

bool is_stopped(pid_t process) {
  const auto state = state_of(process);
  return state && state->is_stopped();
}

bool take_if_pending(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  const timespec at_once{};
  return sigtimedwait(&only, nullptr, &at_once) == signal;
}

// Only a process's parent is told when it resumes, and the parent is stopped, so this has to poll.
void wait_to_resume(int socket, pid_t command, pid_t program) {
  for (pollfd request{socket, POLLIN, 0}; poll(&request, 1, poll_period_milliseconds) == 0;) {
    if (is_stopped(program) || !is_stopped(command)) continue;
    kill(command, SIGCONT);
    return;
  }
}

// If this process had the command's name, pkill would signal it too, and that would look like a signal to the
// group.
void take_another_name() {
  constexpr std::string_view name = "signal monitor";
  prctl(PR_SET_NAME, name.data());
  std::ifstream file("/proc/self/cmdline");
  const std::size_t size = std::distance(std::istreambuf_iterator<char>(file), {});
  // The arguments are contiguous in memory, and start at program_invocation_name.
  std::fill_n(program_invocation_name, size, '\0');
  if (size > name.size()) name.copy(program_invocation_name, name.size());
}

// Answers requests until the command has ended.
void serve(int socket, pid_t command, pid_t program) {
  for (char request = 0; recv(socket, &request, 1, 0) == 1;) {
    if (request == resume_request) {
      wait_to_resume(socket, command, program);
    } else {
      const char answer = take_if_pending(request) ? 1 : 0;
      send(socket, &answer, 1, MSG_NOSIGNAL);
    }
  }
}

}  // namespace

// If the monitor cannot be started, every signal counts as sent to this process alone, and is passed on.
SignalMonitor::SignalMonitor(pid_t program, const std::function<void()>& clean_up) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  const pid_t command = getpid();
  monitor_ = fork();
  if (monitor_ == 0) {
    close(ends[0]);
    take_another_name();
    serve(ends[1], command, program);
    // The program has also asked for SIGKILL at its parent's death, but Linux forgets that request when a
    // process changes its user.
    kill(program, SIGKILL);
    clean_up();
    _exit(0);
  }
  close(ends[1]);
  socket_ = ends[0];
}

SignalMonitor::~SignalMonitor() {
  if (monitor_ > 0) {
    kill(monitor_, SIGKILL);
    waitpid(monitor_, nullptr, 0);
  }
  close(socket_);
}

bool SignalMonitor::went_to_group(int signal) {
  if (!take_from_monitor(signal)) return false;
  // Two equal signals in quick succession may have merged in the monitor and not here. The second would then
  // seem to be for this process alone, so it is merged here too. Real-time signals never merge.
  while (signal < SIGRTMIN && take_if_pending(signal)) take_from_monitor(signal);
  return true;
}

bool SignalMonitor::take_from_monitor(int signal) {
  if (monitor_ <= 0) return false;
  char message = static_cast<char>(signal);
  if (send(socket_, &message, 1, MSG_NOSIGNAL) != 1) return false;
  // After SIGSTOP to the group, this process may have been resumed while the monitor is still stopped.
  for (pollfd answer{socket_, POLLIN, 0}; poll(&answer, 1, poll_period_milliseconds) == 0;) {
    if (is_stopped(monitor_)) has_own_continue_ = kill(monitor_, SIGCONT) == 0;
  }
  const bool was_pending = recv(socket_, &message, 1, 0) == 1 && message == 1;
  return !(signal == SIGCONT && std::exchange(has_own_continue_, false)) && was_pending;
}

void SignalMonitor::resume_with_program() { send(socket_, &resume_request, 1, MSG_NOSIGNAL); }

}  // namespace zemem::cli
