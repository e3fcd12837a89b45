#include "cli/check/terminal_loan.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/check/processes.hpp"

namespace zemem::cli {

TerminalLoan::TerminalLoan(pid_t program)
    : program_(program),
      terminal_(getpgrp() == getpid() ? open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1) {}

TerminalLoan::~TerminalLoan() {
  if (!is_possible()) return;
  if (tcgetpgrp(terminal_) == program_) tcsetpgrp(terminal_, getpgrp());
  close(terminal_);
}

bool TerminalLoan::lend_if_needed() const {
  if (!is_possible() || getpgid(program_) != program_ || tcgetpgrp(terminal_) != getpgrp()) return false;
  const auto waits = [&](const ProcessState& one) { return one.group == program_ && one.is_stopped(); };
  return std::ranges::any_of(all_processes(), waits) && tcsetpgrp(terminal_, program_) == 0 &&
         kill(-program_, SIGCONT) == 0;
}

}  // namespace zemem::cli
