// What kind of GPU the simulator says that it is, both to Level Zero and to OpenCL.
#pragma once

#include "simulator/config.hpp"

namespace zemem::sim {

inline constexpr const char* device_name = "zemem simulator";
// SYCL drops a Level Zero device of any other vendor.
inline constexpr std::uint32_t intel_vendor_id = 0x8086;
inline constexpr std::uint32_t units_per_subslice = 8;
inline constexpr Bytes cache_size = 4 * MiB;

// A subslice runs a work group, as one of the host's processors does here.
std::uint32_t subslice_count();

ze_device_uuid_t device_uuid(std::uint32_t device_index);

// No one version suits all libraries, so it depends on those that are loaded now.
IpVersion claimed_ip_version(const Config& config);

}  // namespace zemem::sim
