// The builds of Intel's driver from which on a call is right for a pointer into the middle of an allocation.
// Before them it uses the allocation's base, which for a pooled block is some other block. Read from the
// driver's source.
#pragma once

#include <cstdint>

namespace zemem::intel_builds {

inline constexpr std::uint32_t copy_engine_regions = 26241;  // 23.17: a region copy on a copy-only list
inline constexpr std::uint32_t ipc_offsets = 29735;          // 24.22: an IPC handle carries an offset
inline constexpr std::uint32_t copy_engine_images =
    35563;                                                 // 25.40: a copy to or from an image on such a list
inline constexpr std::uint32_t timestamp_results = 36711;  // 26.01: zeCommandListAppendQueryKernelTimestamps
inline constexpr std::uint32_t pitched_images =
    38308;                                            // 26.18: an image over device memory, and copies of it
inline constexpr std::uint32_t launch_count = 39395;  // 26.31: the count of a launch of several kernels

}  // namespace zemem::intel_builds
