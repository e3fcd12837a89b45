#include "sycl_pool.hpp"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "slot.hpp"

namespace zemem::dispatch {
namespace {

// Any value turns SYCL's pool off. This one also says who did.
constexpr const char* pool_switch = "UR_L0_DISABLE_USM_ALLOCATOR";
constexpr std::string_view set_by_preload = "zemem";

// The layer's parser needs the C++ library. This reads the same values, and leaves bad ones for it to report.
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

bool user_has_chosen() {
  const auto names = {pool_switch, "SYCL_PI_LEVEL_ZERO_DISABLE_USM_ALLOCATOR", "UR_L0_USM_ALLOCATOR",
                      "SYCL_PI_LEVEL_ZERO_USM_ALLOCATOR"};
  return std::ranges::any_of(names, [](const char* name) { return variable(name) != nullptr; });
}

}  // namespace

bool is_judged() {
  return is_one_of("ZEMEM_CHECK", {"full"}) ||
         is_one_of("ZEMEM_ABORT_ON_ERROR", {"1", "on", "true", "yes"}) ||
         is_positive("ZEMEM_ERROR_EXITCODE") || is_positive("ZEMEM_FAIL_AT");
}

void restore_sycl_pool() {
  if (const char* value = variable(pool_switch); value != nullptr && value == set_by_preload)
    set_variable(pool_switch, nullptr);
}

void choose_sycl_pool() {
  restore_sycl_pool();
  if (user_has_chosen() || is_one_of("ZEMEM_SYCL_POOL", {"keep"})) return;
  if (is_one_of("ZEMEM_SYCL_POOL", {"replace"}) || is_judged())
    set_variable(pool_switch, set_by_preload.data());
}

}  // namespace zemem::dispatch
