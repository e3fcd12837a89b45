// What the layer tells `zemem info` about a device. Private: both sides come from one build.
#pragma once

#include <level_zero/ze_api.h>

#include <cstdint>
#include <optional>

#include "support/units.hpp"

namespace zemem {

// How small requests are served: by the driver, from slabs, or by reusing freed allocations whole.
enum class Pooling : std::uint8_t { none, slabs, whole_allocations };

struct DeviceSummary {
  Bytes total = 0;
  Bytes max_alloc = 0;  // the driver's own figure
  Bytes usable = 0;
  std::optional<Bytes> budget;
  bool relaxed_limits = false;
  Pooling device = Pooling::none;
  Pooling shared = Pooling::none;
  Pooling host = Pooling::none;
};

inline constexpr const char* summarise_device_name = "zememPrivateSummariseDevice";
using SummariseDevice = ze_result_t(ze_device_handle_t, DeviceSummary*);

}  // namespace zemem
