// Takes demangled C++ names apart.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace zemem {

// The length of "operator<<", "operator()" or "operator " at this position, or 0. A parser must skip these,
// because their symbols are not brackets and their space does not end a return type.
std::size_t operator_length(std::string_view name, std::size_t at);

// Splits where the separator is outside all brackets.
std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separator);

// "int" and "Pair<char, long>" for "Map<int, Pair<char, long> >". None if the name has no template arguments.
std::vector<std::string_view> template_arguments(std::string_view unqualified_name);

std::string without(std::string_view text, std::string_view noise);

}  // namespace zemem
