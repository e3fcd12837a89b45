// The summary for a terminal.
#pragma once

#include <string>

#include "cli/report/merge.hpp"

namespace zemem::cli::reports {

// `worst` is the worst of the merged reports, or the only one.
std::string summary_text(const Merge& merge, const snapshot::Report& worst);

}  // namespace zemem::cli::reports
