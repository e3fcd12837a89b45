// Reads the JSON text of a report into snapshot::Report, and says what is wrong with a text that is not one.
#pragma once

#include <stdexcept>
#include <string_view>

#include "format/logged_finding.hpp"
#include "format/snapshot.hpp"

namespace zemem::cli::reports {

inline constexpr std::size_t most_depth = 32;
inline constexpr std::size_t most_values = 8'000'000;
inline constexpr Bytes most_stack_bytes = 512 * MiB;  // of all stacks, with their shared frames copied out
inline constexpr std::size_t most_text_bytes = 4096;  // longer text is shortened, not refused

// what() is the rest of a sentence that begins with the file's name, such as "is cut short".
struct BadFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Reads every format up to the current one. Every stack index and device index in the result is valid. Throws
// BadFile.
snapshot::Report parse_report(std::string_view text);
// One line of a run log. Throws BadFile.
snapshot::LoggedFinding parse_logged_finding(std::string_view text);

}  // namespace zemem::cli::reports
