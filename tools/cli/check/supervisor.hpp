// Runs a program as a child, while this process stands in for it: signals are passed on, and this process
// stops and ends as the program does.
#pragma once

#include <functional>
#include <optional>

namespace zemem::cli {

struct Ending {
  int status = 0;             // as a shell gives it: 128 + N after signal N
  std::optional<int> signal;  // the signal that ended the program, if any
};

// `become_program` runs in the child, and returns a status only if it could not exec. This process closes the
// descriptors that it inherited, except stderr. Signals stay blocked until release_signals(), so that the
// caller can finish. `clean_up` runs, in another process, only if this one is killed. Throws
// std::system_error if the child cannot be started.
Ending supervise(const std::function<int()>& become_program, const std::function<void()>& clean_up);
// Drops the signals that were meant for the program, and lets later ones end this process.
void release_signals();
// Ends this process by the signal, without a core file of its own. It returns only in a container's first
// process, which Linux shields from its own signals.
void die_by(int signal);

}  // namespace zemem::cli
