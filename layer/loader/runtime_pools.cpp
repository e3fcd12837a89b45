#include "runtime_pools.hpp"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "../frameworks/pool_switches.hpp"
#include "../frameworks/table.hpp"
#include "slot.hpp"

namespace zemem::dispatch {
namespace {

// The preload cannot use the layer's parser, which needs the C++ library. This accepts the same values, and
// leaves bad ones for the layer to report.
bool is_one_of(const char* name, std::initializer_list<std::string_view> words) {
  constexpr const char* blanks = " \t\r\n\v\f";
  const char* value = variable(name);
  if (value == nullptr) return false;
  value += std::strspn(value, blanks);
  return std::ranges::any_of(words, [&](std::string_view word) {
    const char* rest = value + strnlen(value, word.size());
    return strncasecmp(value, word.data(), word.size()) == 0 && rest[std::strspn(rest, blanks)] == '\0';
  });
}

bool is_positive(const char* name) {
  const char* value = variable(name);
  return value != nullptr && std::strtod(value, nullptr) > 0;
}

// A report would blame the line that made the runtime open a slab, and not the one that holds the memory.
bool writes_report() {
  return variable("ZEMEM_REPORT") != nullptr && !is_one_of("ZEMEM_REPORT", {"", "none"});
}

// Inside a runtime's slab, kernel checks could find only accesses that leave the whole slab.
bool asks_for_kernel_checks() {
  return variable("ZEMEM_KERNEL_CHECKS") != nullptr &&
         !is_one_of("ZEMEM_KERNEL_CHECKS", {"", "auto", "off", "none"});
}

template <typename Visit>
void for_each_switch(Visit visit) {
  for (const Framework* framework : frameworks::all) std::ranges::for_each(framework->pool.switches, visit);
}

}  // namespace

bool has_testing_flag() {
  return is_one_of("ZEMEM_CHECK", {"full"}) ||
         is_one_of("ZEMEM_ABORT_ON_ERROR", {"1", "on", "true", "yes"}) ||
         is_positive("ZEMEM_ERROR_EXITCODE") || is_positive("ZEMEM_FAIL_AT");
}

void restore_runtime_pools() {
  if (variable(own_switches_variable) == nullptr) return;
  for_each_switch([](const FrameworkPool::Switch& one) {
    if (is_set_by_preload(one, variable)) set_variable(one.variable.name, nullptr);
  });
  set_variable(own_switches_variable, nullptr);
}

void choose_runtime_pools() {
  restore_runtime_pools();
  if (is_one_of("ZEMEM_SYCL_POOL", {"keep"})) return;
  if (!is_one_of("ZEMEM_SYCL_POOL", {"replace"}) && !has_testing_flag() && !writes_report() &&
      !asks_for_kernel_checks())
    return;
  std::array<char, 1024> names{};
  for_each_switch([&](const FrameworkPool::Switch& one) {
    if (!users_choice(one, variable).empty()) return;
    set_variable(one.variable.name, one.variable.value);
    const std::size_t used = std::strlen(names.data());
    std::snprintf(&names[used], names.size() - used, "%s ", one.variable.name);
  });
  set_variable(own_switches_variable, names.data());
}

}  // namespace zemem::dispatch
