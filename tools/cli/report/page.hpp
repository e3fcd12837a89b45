// The page that --html writes. Its markup, style and scripts are in page/.
#pragma once

#include <string>

#include "cli/report/merge.hpp"

namespace zemem::cli::reports {

// `worst` is the worst of the merged reports, or of the only one.
std::string page_text(const Merge& merge, snapshot::Report worst);

}  // namespace zemem::cli::reports
