// `zemem check`, and `zemem run` with --error-exitcode: the command stays as the program's parent, and an
// error in any process under it fails the run.
#pragma once

#include <string>
#include <vector>

#include "cli/launch.hpp"

namespace zemem::cli {

// Fills in the flags that `zemem check` stands for, where the user has given none.
void add_check_defaults(LaunchFlags& flags);

// Both give the command's status, or end it by the signal that ended the program.
int run_and_collect(Launch launch, const std::vector<std::string>& program);
int check_command(Launch launch, const std::vector<std::string>& program, const std::string& sarif_pattern);

}  // namespace zemem::cli
