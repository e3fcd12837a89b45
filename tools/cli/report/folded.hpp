// The "folded stacks" text that flamegraph.pl, inferno and speedscope read.
#pragma once

#include <string>

#include "format/snapshot.hpp"

namespace zemem::cli::reports {

// A line for each stack: its frames from the outermost in, joined by ';', then a space and its live bytes.
std::string folded_text(const snapshot::Report& report, const snapshot::Profile& profile);

}  // namespace zemem::cli::reports
