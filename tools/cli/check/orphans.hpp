// Shows whether the program has left processes behind. One that has not started Level Zero yet holds no lock
// on the run log, so this process adopts them all.
#pragma once

#include <sys/types.h>

#include <set>

namespace zemem::cli {

class Orphans {
 public:
  // Before the program starts.
  Orphans();

  // Once the program has been reaped. This reaps those that have ended.
  bool are_any_left() const;

 private:
  // A shell that became this command may have had children, as for `2> >(tee log)`.
  std::set<pid_t> earlier_children_;
};

}  // namespace zemem::cli
