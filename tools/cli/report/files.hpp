// The files that the command reads and writes.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/units.hpp"

namespace zemem::cli::reports {

inline constexpr Bytes most_file_bytes = 64 * MiB;

// Keeps the order, and drops a path that leads to the same file as an earlier one.
std::vector<std::string> distinct_files(std::span<const std::string> paths);

// These throw BadFile.
std::string read_report_text(const std::string& path);
// Refuses a path at which the output of `flag` would replace an input or any other report.
void require_room_for_output(std::string_view flag, const std::string& path,
                             std::span<const std::string> inputs);
void write_for_owner(const std::string& path, std::string_view text);

// To standard output. Throws std::system_error.
void print_whole(std::string_view text);

}  // namespace zemem::cli::reports
