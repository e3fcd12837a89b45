// Facts about a driver and its devices, asked for once.
#pragma once

#include <level_zero/ze_api.h>

#include <cstdint>
#include <deque>
#include <string>

#include "support/units.hpp"

namespace zemem {

struct DriverFacts;

// Intel's driver gives each allocation of device memory whole pages of this size, however small it is.
inline constexpr Bytes driver_page_size = 64 * KiB;
// From Xe2 on it serves device and host allocations of up to this size from pools of its own.
inline constexpr Bytes largest_pooled_by_driver = 2 * MiB;

struct Device {
  ze_device_handle_t handle = nullptr;
  const DriverFacts* driver = nullptr;
  const Device* root = nullptr;  // itself, unless it is a sub-device
  std::uint32_t index = 0;       // of the root, among those of all drivers
  std::string name;
  ze_device_type_t type = ZE_DEVICE_TYPE_GPU;
  bool is_intels = false;
  bool integrated = false;
  bool forces_large_offsets = false;  // its driver builds every kernel for buffers over 4 GiB
  bool takes_whole_pages = false;     // its driver is known to round blocks up to driver_page_size
  bool has_pool_in_driver = false;    // see largest_pooled_by_driver
  Bytes max_alloc = 0;
  Bytes total = 0;  // the host's memory, if the driver reports none, as an NPU's does

  // What the layer knows of pools and of work in flight holds for a GPU's driver only. An NPU's submits work
  // through a table of its own, which no layer sees.
  bool is_gpu() const { return type == ZE_DEVICE_TYPE_GPU; }
};

// Not changed after discover().
struct DriverFacts {
  ze_driver_handle_t handle = nullptr;
  // Intel's releases are named year.week.build, and the build number only grows. 0 if it is not known.
  std::uint32_t intel_build = 0;
  bool counts_bytes = false;  // it does not round to pages, whatever its vendor; set before discover()
  bool has_relaxed_limits = false;
  bool has_counter_based_pools = false;
  bool has_usable_memory = false;           // the extension that tells a device's free memory
  bool has_sysman_on_core_handles = false;  // the way to sysman from before zesInit
  ze_driver_memory_free_policy_ext_flags_t reported_free_policies = 0;
  std::deque<Device> devices;  // each root before its sub-devices

  // Numbers the root devices from `first_index`, and returns the next free number.
  std::uint32_t discover(ze_driver_handle_t driver, std::uint32_t first_index);
  const Device* find(ze_device_handle_t device) const;
  // The device whose limit holds for host memory and for shared memory that names none.
  const Device* first() const { return devices.empty() ? nullptr : &devices.front(); }
  bool all_integrated() const;
  // Intel's NPU driver frees a context's memory in zeContextDestroy. Its GPU driver does not.
  bool frees_memory_with_context() const { return first() != nullptr && first()->type == ZE_DEVICE_TYPE_VPU; }
};

}  // namespace zemem
