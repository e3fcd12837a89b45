// What Linux shows of other processes. Each answer may be out of date by the time that it is used.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

namespace zemem::cli {

struct ProcessState {
  pid_t id = 0;
  char letter = 0;  // as ps shows it
  pid_t parent = 0;
  pid_t group = 0;

  bool is_running() const { return letter == 'R'; }
  bool is_stopped() const { return letter == 'T' || letter == 't'; }
};

// None if there is no such process.
std::optional<ProcessState> state_of(pid_t process);
std::vector<ProcessState> all_processes();

}  // namespace zemem::cli
