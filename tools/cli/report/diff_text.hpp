// What --diff prints.
#pragma once

#include <string>

#include "cli/report/diff.hpp"

namespace zemem::cli::reports {

std::string comparison_text(const Comparison& comparison);

}  // namespace zemem::cli::reports
