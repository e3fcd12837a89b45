// The phrases and tables that the summary, the address search and the page share.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/user_frame.hpp"

namespace zemem::cli::reports {

// At most `most` bytes, cut between characters and marked with "...".
std::string shortened(std::string_view text, std::size_t most);
// Shortened, with control characters escaped so that it is safe to print.
std::string shown(std::string_view text, std::size_t most = 400);
// "device memory on device 0", "host memory"
std::string memory_name(std::string_view kind, snapshot::DeviceIndex device);
// "at exit, after 2.5 s"
std::string moment_of(const snapshot::Process& process);
// "0-3, 7"
std::string number_ranges(std::vector<std::int64_t> numbers);

// "model.cpp:88" or "libfoo.so+0x1a2b". Pass it through shown() before printing it.
std::string location_of(const snapshot::Frame& frame);
// "load_weights (model.cpp:88)"
std::string frame_text(const snapshot::Frame& frame, std::size_t most_name_bytes);
// Indented lines, the first beginning with the label. Nothing for a missing or empty stack.
std::string stack_lines(std::string_view label, std::span<const snapshot::Stack> stacks,
                        snapshot::StackIndex index);

using Row = std::vector<std::string>;
// `alignment` has a '<' or a '>' for each column.
std::string table_lines(std::string_view alignment, std::span<const Row> rows);

}  // namespace zemem::cli::reports
