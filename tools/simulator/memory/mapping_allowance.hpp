// Each guarded allocation takes two of the process's mappings, which Linux limits (vm.max_map_count). The
// program must never run out of them for that.
#pragma once

#include <cstdint>

namespace zemem::sim {

class MappingAllowance {
 public:
  // Whether one more allocation may be guarded, when this many are. `hidden` of those have no mapping of
  // their own just now, because device memory is closed.
  bool allows_another(std::uint64_t guarded, std::uint64_t hidden);

 private:
  std::uint64_t granted_ = 0;
  bool is_spent_ = false;
};

}  // namespace zemem::sim
