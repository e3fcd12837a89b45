// What the command prints when the program has ended. Each function gives whole lines.
#pragma once

#include <string>
#include <vector>

#include "cli/check/collected_run.hpp"
#include "cli/check/supervisor.hpp"
#include "cli/launch.hpp"

namespace zemem::cli {

// The findings at this level that did not reach the command's stderr, such as those that a test runner
// captured. An error that did reach it gets only a reminder, with its process, test and suppression.
std::string findings_text(const CollectedRun& run, LogLevel level);
// Why the run may have had errors that were not collected. These are sentences, without line breaks.
std::vector<std::string> remarks_on_missing_errors(const CollectedRun& run);

// Whether `zemem check` has nothing to base a pass on.
bool is_inconclusive(const CollectedRun& run);
// The verdict of `zemem check`, as the last line. An inconclusive run gets its likely causes first.
std::string verdict_text(const CollectedRun& run, const Ending& ending, const Launch& launch);

}  // namespace zemem::cli
