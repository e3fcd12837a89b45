// Which of the pools' switches the preload has set. A child process inherits them, and must be able to tell
// them from the user's own.
#pragma once

#include <cstring>

#include "framework.hpp"

namespace zemem {

// Holds the names of those variables, each followed by a space.
inline constexpr const char* own_switches_variable = "ZEMEM_OWN_SWITCHES";

// `read` is getenv, or the preload's stand-in for it.
template <typename Read>
bool holds(Variable condition, Read read) {
  const char* value = read(condition.name);
  return value != nullptr && (condition.value == nullptr || std::strcmp(value, condition.value) == 0);
}

template <typename Read>
bool is_set_by_preload(const FrameworkPool::Switch& one, Read read) {
  const char* names = read(own_switches_variable);
  return names != nullptr && std::strstr(names, one.variable.name) != nullptr && holds(one.variable, read);
}

// The variable by which the user has overridden this switch. Empty if there is none.
template <typename Read>
std::string_view users_choice(const FrameworkPool::Switch& one, Read read) {
  if (read(one.variable.name) != nullptr && !is_set_by_preload(one, read)) return one.variable.name;
  // Each name is a whole literal, and so ends with a zero byte.
  const auto* set = std::ranges::find_if(one.users_variables, [&](auto name) { return read(name.data()); });
  return set == one.users_variables.end() ? std::string_view() : *set;
}

}  // namespace zemem
