// The summary for a terminal.
#pragma once

#include <string>

#include "cli/report/merge.hpp"
#include "cli/report/profiles.hpp"

namespace zemem::cli::reports {

// `worst` is the worst of the merged reports, or the only one.
std::string summary_text(const Merge& merge, const snapshot::Report& worst, const ProfileChoice& choice = {});

// The summary's first two parts, with which the live view begins too.
std::string process_section(const snapshot::Report& report);
std::string memory_section(const snapshot::Report& report);

}  // namespace zemem::cli::reports
