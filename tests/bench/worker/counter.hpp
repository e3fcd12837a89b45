// A second layer, next to the driver, that counts what any contender holds without asking the contender.
#pragma once

#include <level_zero/ze_ddi.h>

#include "support/units.hpp"

namespace zemem::bench {

struct DriverCounts {
  Bytes held = 0;  // each allocation rounded up to the device's 64 KiB page
  Bytes peak_held = 0;
  std::uint64_t allocations = 0;
  // The counting layer's own entries, which no layer above it sees.
  ze_pfnMemAllocDevice_t allocate = nullptr;
  ze_pfnMemFree_t free = nullptr;
};

inline constexpr const char* counts_symbol = "zememBenchCounts";

}  // namespace zemem::bench
