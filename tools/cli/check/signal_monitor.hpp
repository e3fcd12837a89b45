// Tells a signal that was sent to the whole process group from one that was sent to this process alone.
//
// The program shares the command's process group, so that the terminal and the shell treat it as they always
// have. It gets Ctrl-C and `kill -- -GROUP` by itself, and must not get them a second time from the command.
// Linux does not tell a process how a signal was addressed. The monitor is one more process in the group,
// which blocks every signal and which nobody has a reason to address: a signal that is pending there went to
// the group. Linux signals a group's newest process first, so the monitor has it before the command does.
#pragma once

#include <sys/types.h>

#include <functional>

namespace zemem::cli {

class SignalMonitor {
 public:
  // All signals must be blocked. If this process is killed, the monitor kills `program` and calls `clean_up`.
  SignalMonitor(pid_t program, const std::function<void()>& clean_up);
  SignalMonitor(const SignalMonitor&) = delete;
  SignalMonitor& operator=(const SignalMonitor&) = delete;
  ~SignalMonitor();

  bool is(pid_t process) const { return process == monitor_; }
  // For a signal that this process has just taken.
  bool went_to_group(int signal);
  // Before this process stops itself. The monitor sends it SIGCONT if someone resumes the program alone.
  void resume_with_program();

 private:
  bool take_from_monitor(int signal);

  pid_t monitor_ = -1;
  int socket_ = -1;
  bool has_own_continue_ = false;  // the SIGCONT that is pending in the monitor came from this process
};

}  // namespace zemem::cli
