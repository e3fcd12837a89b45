// Small operations on text that came from a user or from their program.
#pragma once

#include <string>
#include <string_view>

namespace zemem {

std::string_view trimmed(std::string_view text);
std::string lowercase(std::string_view text);
// Escapes line breaks, control characters and invalid UTF-8, so that the text stays text in a terminal.
std::string printable(std::string_view text);
// The last part of a path.
std::string_view file_name(std::string_view path);
// The fewest insertions, deletions and replacements that turn one word into the other.
std::size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace zemem
