// Tells a signal that was sent to the whole process group from one that was sent to this process alone.
//
// The program shares the command's process group, so that the terminal and the shell treat it as they always
// have. It gets Ctrl-C and `kill -- -GROUP` by itself, and must not get them a second time from the command.
// Linux does not tell a process how a signal was addressed. The witness is one more process in the group,
// which blocks every signal and which nobody has a reason to address: a signal that is pending there went to
// the group. Linux signals a group's newest process first, so the witness has it before the command does.
#pragma once

#include <sys/types.h>

#include <functional>

namespace zemem::cli {

class SignalWitness {
 public:
  // All signals must be blocked. If this process is killed, the witness kills `program` and calls `clean_up`.
  SignalWitness(pid_t program, const std::function<void()>& clean_up);
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  bool is(pid_t process) const { return process == witness_; }
  // For a signal that this process has just taken.
  bool went_to_group(int signal);
  // Before this process stops itself. The witness sends it SIGCONT if someone resumes the program alone.
  void resume_with_program();

 private:
  bool take_from_witness(int signal);

  pid_t witness_ = -1;
  int socket_ = -1;
  bool has_own_continue_ = false;  // the SIGCONT that is pending in the witness came from this process
};

}  // namespace zemem::cli
