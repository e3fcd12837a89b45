// A program such as `timeout` makes its own process group. Run directly, it would already lead the shell's
// job, and so keep the terminal. To match that, the command makes that group the terminal's foreground group.
// It does so only once the group has been stopped for using the terminal, because the rest of a pipeline,
// such as a pager, may need it too.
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
