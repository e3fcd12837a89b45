// A finding as a process hands it to the zemem command, through the run log. Member names are the JSON keys.
#pragma once

#include <string>
#include <vector>

#include "format/snapshot.hpp"

namespace zemem::snapshot {

struct LoggedFinding {
  Finding finding;  // its places index into `stacks`
  std::vector<Stack> stacks;
  std::string text;  // as the log has it, without the leading "zemem: "
  // The file that the process printed it to, if that was its stderr. Both are 0 otherwise.
  std::uint64_t stderr_device = 0;
  std::uint64_t stderr_inode = 0;

  std::int64_t pid = 0;
  std::optional<std::int64_t> rank;
  std::vector<std::string> arguments;
  std::string test;  // PYTEST_CURRENT_TEST at that moment, or empty
};

}  // namespace zemem::snapshot
