#include "runtime/queries.hpp"

#include <cstring>

#include "provider/device_state.hpp"

namespace zemem {

ze_result_t get_stats(Runtime& layer, ze_device_handle_t handle, zemem_stats_t* stats) {
  if (stats == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  if (stats->size < sizeof stats->size) return ZE_RESULT_ERROR_INVALID_SIZE;
  const Device* device = layer.drivers.find(handle);
  if (handle != nullptr && device == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  layer.threads.publish_all();
  const snapshot::Totals totals =
      device != nullptr ? layer.statistics.totals(device->index) : layer.statistics.process_totals();
  const zemem_stats_t whole{std::min(stats->size, sizeof(zemem_stats_t)),
                            totals.usage.requested,
                            totals.usage.held,
                            totals.usage.peak_requested,
                            totals.usage.peak_held,
                            totals.live_driver_allocations,
                            totals.driver_allocations,
                            totals.requests,
                            totals.pooled_requests};
  std::memcpy(stats, &whole, whole.size);
  return ZE_RESULT_SUCCESS;
}

ze_result_t would_fit(Runtime& layer, ze_device_handle_t handle, std::size_t size, ze_bool_t* fits) {
  if (fits == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  const Device* device = layer.drivers.find(handle);
  if (device == nullptr)
    return handle == nullptr ? ZE_RESULT_ERROR_INVALID_NULL_HANDLE : ZE_RESULT_ERROR_INVALID_ARGUMENT;
  if (!layer.budget.has_room_for(size, *device)) layer.drivers.trim();
  // With every limit spent, a small block may still find room in a slab.
  *fits = static_cast<ze_bool_t>(layer.budget.has_room_for(size, *device) ||
                                 layer.drivers.of(*device).heap.has_slot_for(handle, size));
  return ZE_RESULT_SUCCESS;
}

ze_result_t trim_idle_memory(Runtime& layer, std::uint64_t* released) {
  const Bytes before = layer.statistics.released_so_far();
  layer.drivers.trim();
  if (released != nullptr) *released = layer.statistics.released_so_far() - before;
  return ZE_RESULT_SUCCESS;
}

ze_result_t write_report(Runtime& layer, const char* path) {
  const std::string chosen = path != nullptr ? path : "";
  if (chosen.empty() && !layer.report_writer.is_on()) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  return layer.report_writer.write_on_request(chosen) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_NOT_AVAILABLE;
}

ze_result_t summarise_device(Runtime& layer, ze_device_handle_t handle, DeviceSummary* summary) {
  const Device* device = layer.drivers.find(handle);
  if (device == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  const Heap& heap = layer.drivers.of(*device).heap;
  *summary = {device->total,
              device->max_alloc,
              layer.budget.usable_size(*device),
              layer.budget.limit_of(*device),
              device->driver->has_relaxed_limits,
              heap.pooling_of(Kind::device, device),
              heap.pooling_of(Kind::shared, device),
              heap.pooling_of(Kind::host, nullptr)};
  const DeviceState state = read_device_state(*device);
  summary->free = state.free;
  std::copy_n(state.others.begin(), std::min(state.others.size(), summary->others.size()),
              summary->others.begin());
  return ZE_RESULT_SUCCESS;
}

ze_result_t last_error_description(ze_driver_handle_t driver, const char** text) {
  const ze_result_t result = next::last_error(driver, text);
  const ThreadState* thread = this_thread_state;
  if (text == nullptr || thread == nullptr || thread->failure.empty()) return result;
  if (result == ZE_RESULT_SUCCESS && *text != nullptr && **text != '\0' && thread->drivers_failure != *text)
    return result;
  *text = thread->failure.c_str();
  return ZE_RESULT_SUCCESS;
}

ze_result_t device_properties(Runtime& layer, ze_device_handle_t handle, ze_device_properties_t* properties) {
  const ze_result_t result = next::device_properties(handle, properties);
  const Device* device = result == ZE_RESULT_SUCCESS ? layer.drivers.find(handle) : nullptr;
  if (device != nullptr) properties->maxMemAllocSize = layer.budget.reported_max(*device);
  return result;
}

}  // namespace zemem
