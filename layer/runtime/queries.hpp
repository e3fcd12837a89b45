// What the C API of include/zemem/zemem.h and `zemem info` ask of the layer.
#pragma once

#include <zemem/zemem.h>

#include "runtime/runtime.hpp"

namespace zemem {

ze_result_t get_stats(Runtime& layer, ze_device_handle_t handle, zemem_stats_t* stats);
ze_result_t would_fit(Runtime& layer, ze_device_handle_t handle, std::size_t size, ze_bool_t* fits);
ze_result_t trim_idle_memory(Runtime& layer, std::uint64_t* released);
ze_result_t write_report(Runtime& layer, const char* path);
ze_result_t summarise_device(Runtime& layer, ze_device_handle_t handle, DeviceSummary* summary);

// Returns the layer's explanation of this thread's latest failure, unless the driver has a newer error.
ze_result_t last_error_description(ze_driver_handle_t driver, const char** text);
// Returns the driver's properties, with the maxMemAllocSize that --reported-max asks for.
ze_result_t device_properties(Runtime& layer, ze_device_handle_t handle, ze_device_properties_t* properties);

}  // namespace zemem
