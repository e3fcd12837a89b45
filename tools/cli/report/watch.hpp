// zemem report --watch: shows the report of a running program again each time the layer replaces it.
#pragma once

#include <string>

#include "cli/report/profiles.hpp"

namespace zemem::cli::reports {

// One screen: the memories, the findings in a line, and `most_lines` rows of live lines with their growth
// since the `first` report and their rate since the `previous` one. The lines that grew come first, then the
// largest. Long names are shortened to fit `columns`.
std::string watch_text(const snapshot::Report& first, const snapshot::Report& previous,
                       const snapshot::Report& now, const std::optional<ProfileChoice::Memory>& memory,
                       std::size_t most_lines, std::size_t columns = std::string::npos);

// Waits until the file is the report of a running program, and returns once that program has ended. Throws
// BadFile about the file, and BadRequest.
void watch(const std::string& file, const std::optional<ProfileChoice::Memory>& memory);

}  // namespace zemem::cli::reports
