#include "simulator/memory/mapping_allowance.hpp"

#include <algorithm>
#include <fstream>
#include <limits>

namespace zemem::sim {
namespace {

std::uint64_t mapping_limit() {
  std::uint64_t limit = 0;
  constexpr std::uint64_t linux_default = 65530;
  return std::ifstream("/proc/sys/vm/max_map_count") >> limit ? limit : linux_default;
}

std::uint64_t mappings_in_use() {
  std::ifstream maps("/proc/self/maps");
  std::uint64_t count = 0;
  while (maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n').good()) ++count;
  return count;
}

}  // namespace

bool MappingAllowance::allows_another(std::uint64_t guarded, std::uint64_t hidden) {
  if (guarded < granted_ || is_spent_) return guarded < granted_;
  // Counting takes time for each mapping, so half of the room is granted at once. An eighth of the limit
  // stays the program's.
  constexpr std::uint64_t least_grant = 64;
  const std::uint64_t limit = mapping_limit();
  const std::uint64_t taken = mappings_in_use() + 2 * hidden + limit / 8;
  const std::uint64_t room = (limit - std::min(limit, taken)) / 2;
  is_spent_ = room < least_grant;
  if (!is_spent_) granted_ = guarded + std::min(room / 2, std::max(guarded, least_grant));
  return !is_spent_;
}

}  // namespace zemem::sim
