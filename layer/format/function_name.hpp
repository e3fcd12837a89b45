// C++ names that are short enough to leave room on a line for the file and the line number.
#pragma once

#include <string>
#include <string_view>

namespace zemem {

inline constexpr std::size_t longest_function_name = 72;

// Drops a template's return type, and inline namespaces such as sycl::_V1. A name that is still too long
// loses what is inside its brackets, as in "Pool<...>::grow", and after that its middle. The names that
// Cython and OpenMP generate become those of the source.
std::string short_function_name(std::string_view name);

// A function's symbol demangled, without the last parameter list: the file and line say which overload it is.
std::string symbols_name(const char* symbol);

// Returns the symbol unchanged if it is not a mangled C++ name.
std::string demangled(std::string_view symbol);

}  // namespace zemem
