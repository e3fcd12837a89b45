// A program such as `timeout` makes a process group of its own. In the command's place it would have led the
// shell's job already, and kept the terminal. So the command lends the terminal to that group. It waits until
// the group has been stopped for using it, because the rest of a pipeline, such as a pager, may need it too.
#pragma once

#include <sys/types.h>

namespace zemem::cli {

class TerminalLoan {
 public:
  // SIGTTOU must be blocked for as long as this lives.
  explicit TerminalLoan(pid_t program);
  TerminalLoan(const TerminalLoan&) = delete;
  TerminalLoan& operator=(const TerminalLoan&) = delete;
  ~TerminalLoan();

  // Whether this process leads a job on a terminal.
  bool is_possible() const { return terminal_ >= 0; }
  // True if it has lent the terminal and resumed the group.
  bool lend_if_needed() const;

 private:
  pid_t program_;
  int terminal_;
};

}  // namespace zemem::cli
