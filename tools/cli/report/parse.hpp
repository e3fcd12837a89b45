// From the text of a report to its snapshot.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "format/snapshot.hpp"

namespace zemem::cli::reports {

inline constexpr std::size_t most_depth = 32;
inline constexpr std::size_t most_values = 8'000'000;
inline constexpr std::size_t most_text_bytes = 4096;  // longer text is shortened, not refused

// what() goes after the file's name: "is cut short ...".
struct BadFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// An outline is checked like the whole, but has no blocks, slabs, history or recent calls.
enum class Extent : std::uint8_t { outline, whole };

// Every stack and device index in the result is valid. Throws BadFile.
snapshot::Report parse_report(std::string_view text, Extent extent);

}  // namespace zemem::cli::reports
