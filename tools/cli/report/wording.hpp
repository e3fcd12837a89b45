// The phrases and tables that the summary, the address search and the page share.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/source_lines.hpp"
#include "format/stack_text.hpp"

namespace zemem::cli::reports {

// At most `most` bytes, cut between characters and marked with "...".
std::string shortened(std::string_view text, std::size_t most);
// Shortened, with control characters escaped so that it is safe to print.
std::string shown(std::string_view text, std::size_t most = 400);
// The words as a shell would take them, shortened and safe to print.
std::string command_line(std::span<const std::string> arguments, std::size_t most);
// "device memory on device 0", "host memory"
std::string memory_name(std::string_view kind, snapshot::DeviceIndex device);
// "at exit, after 2.5 s"
std::string moment_of(const snapshot::Process& process);
// Whether the report was written as its program ended.
bool is_final(const snapshot::Process& process);
// Whether one process wrote both reports.
bool is_same_process(const snapshot::Process& one, const snapshot::Process& other);
// "+12 MiB", "~-3 KiB", "0"
std::string growth_text(const Amount& before, const Amount& after);
// "2.500 s"
std::string seconds_text(double seconds);
// "88%", "<1%"; with two numbers, "-" if the whole is 0
std::string percent(double share);
std::string percent(std::uint64_t part, std::uint64_t whole);
// "leak was found at 160 more places (640 KiB), which the report counts but does not list"
std::string unlisted_text(const snapshot::OmittedFindings& omitted);
// "0-3, 7"
std::string number_ranges(std::vector<std::int64_t> numbers);

// "model.cpp:88" or "libfoo.so+0x1a2b". Pass it through shown() before printing it.
std::string location_of(const snapshot::Frame& frame);
// "load_weights (model.cpp:88) < main (main.cpp:12)": a line, and its caller if all its call paths have the
// same.
std::string line_text(const CallPath& shared_path);
// "via main (model.cpp:5)", for the frame of one caller. The path is empty where a call path has ended.
std::string caller_text(const CallPath& caller);
// Where the function's own name begins in a qualified name: at "grow" in "app::Cache<int>::grow". A lambda or
// a call operator says nothing by itself, so the name before it is included.
std::size_t unqualified_start(std::string_view name);
// The stack as the log has it, beginning with the label. Nothing for a missing or empty stack.
std::string labelled_stack(std::string_view label, std::span<const snapshot::Stack> stacks,
                           snapshot::StackIndex index);

// The first `most` items, or all if there are fewer.
template <typename Items>
auto leading(const Items& items, std::size_t most) {
  return std::span(items).first(std::min(items.size(), most));
}
// "  and 3 more sites\n", or nothing if all are listed
std::string more_line(std::uint64_t all, std::size_t listed, std::string_view noun);

using Row = std::vector<std::string>;
// Clears the column's heading, which is in the first row, if no other row has anything in that column.
void hide_if_empty(std::vector<Row>& rows, std::size_t column);
// `alignment` has a '<' or a '>' for each column. An empty column takes no room.
std::string table_lines(std::string_view alignment, std::span<const Row> rows);

}  // namespace zemem::cli::reports
