// Detects processes that the program has left running. The lock on the run log is not enough, since a process
// that has not started Level Zero yet does not hold it. So the command adopts all orphans as a subreaper.
#pragma once

#include <sys/types.h>

#include <set>

namespace zemem::cli {

class Orphans {
 public:
  // Create this before the program starts.
  Orphans();

  // Call this once the program has been reaped. It also reaps the orphans that have ended.
  bool are_any_left() const;

 private:
  // A shell that exec'd this command may have had children already, as for `2> >(tee log)`.
  std::set<pid_t> earlier_children_;
};

}  // namespace zemem::cli
