#include "cli/check/orphans.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "cli/check/processes.hpp"

namespace zemem::cli {
namespace {

// Reaps the children that have ended, and returns the others.
std::set<pid_t> own_children() {
  pid_t reaped = 0;
  do {
    reaped = waitpid(-1, nullptr, WNOHANG);
  } while (reaped > 0);
  std::set<pid_t> children;
  if (reaped < 0) return children;
  for (const ProcessState& process : all_processes()) {
    if (process.parent == getpid()) children.insert(process.id);
  }
  return children;
}

}  // namespace

Orphans::Orphans() : earlier_children_(own_children()) { prctl(PR_SET_CHILD_SUBREAPER, 1); }

bool Orphans::are_any_left() const { return !std::ranges::includes(earlier_children_, own_children()); }

}  // namespace zemem::cli
