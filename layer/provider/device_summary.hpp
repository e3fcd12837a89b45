// What the layer tells `zemem info` about a device. Private: both sides come from one build.
#pragma once

#include <level_zero/ze_api.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "support/units.hpp"

namespace zemem {

// How small requests are served: by the driver, from slabs, or by reusing freed allocations whole.
enum class Pooling : std::uint8_t { none, slabs, whole_allocations };

// Another process that holds memory on a device.
struct OtherProcess {
  std::uint32_t id = 0;
  Bytes bytes = 0;
};

// "pid 4242 (13 GiB), pid 77 (1 GiB)"
inline std::string describe(std::span<const OtherProcess> processes) {
  std::string text;
  for (const OtherProcess& process : processes) {
    text += text.empty() ? "pid " : ", pid ";
    text += std::to_string(process.id) + " (" + brief_size(process.bytes) + ")";
  }
  return text;
}

struct DeviceSummary {
  Bytes total = 0;
  Bytes max_alloc = 0;  // the driver's own figure
  Bytes usable = 0;
  std::optional<Bytes> budget;
  bool relaxed_limits = false;
  Pooling device = Pooling::none;
  Pooling shared = Pooling::none;
  Pooling host = Pooling::none;
  std::optional<Bytes> free;              // of all processes' use, if the driver tells
  std::array<OtherProcess, 16> others{};  // the largest first; those left over have no bytes
};

inline constexpr const char* summarise_device_name = "zememPrivateSummariseDevice";
using SummariseDevice = ze_result_t(ze_device_handle_t, DeviceSummary*);

}  // namespace zemem
