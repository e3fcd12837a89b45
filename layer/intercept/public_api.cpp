#include "intercept/public_api.hpp"

#include <zemem/zemem.h>

#include "intercept/hooks.hpp"
#include "intercept/reclaim.hpp"
#include "limits/usable.hpp"

namespace zemem {
namespace {

ze_result_t get_stats(ze_device_handle_t handle, zemem_stats_t* stats) {
  if (stats == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  if (stats->size < sizeof stats->size) return ZE_RESULT_ERROR_INVALID_SIZE;
  return run_hook([&] {
    Layer& state = layer();
    const Device* device = state.drivers.find(handle);
    if (handle != nullptr && device == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    state.threads.publish_all();
    const snapshot::Totals totals =
        device != nullptr ? state.accounts.totals(device->index) : state.accounts.process_totals();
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
  });
}

ze_result_t would_fit(ze_device_handle_t handle, std::size_t size, ze_bool_t* fits) {
  if (fits == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  return run_hook([&] {
    Layer& state = layer();
    const Device* device = state.drivers.find(handle);
    if (device == nullptr)
      return handle == nullptr ? ZE_RESULT_ERROR_INVALID_NULL_HANDLE : ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (!fits_now(size, *device, state.settings, state.accounts)) release_idle_memory();
    bool answer = fits_now(size, *device, state.settings, state.accounts);
    // With every limit spent, a small block may still find room in a slab.
    if (!answer && size - 1 < state.settings.pool_threshold) {
      state.drivers.of(device->driver->handle).pools.for_each([&](Pool& pool) {
        if (pool.is_open() && pool.key().kind == Kind::device && pool.key().device == handle)
          answer |= pool.has_room(*fit_for(size, 0));
      });
    }
    *fits = static_cast<ze_bool_t>(answer);
    return ZE_RESULT_SUCCESS;
  });
}

ze_result_t trim(std::uint64_t* released) {
  return run_hook([&] {
    const Bytes before = layer().accounts.released_so_far();
    release_idle_memory();
    if (released != nullptr) *released = layer().accounts.released_so_far() - before;
    return ZE_RESULT_SUCCESS;
  });
}

ze_result_t write_report(const char* path) {
  return run_hook([&] {
    ReportWriter& writer = layer().report_writer;
    const std::string chosen = path != nullptr ? path : "";
    if (chosen.empty() && !writer.is_on()) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    return writer.write_on_request(chosen) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_NOT_AVAILABLE;
  });
}

ze_result_t summarise_device(ze_device_handle_t handle, DeviceSummary* summary) {
  return run_hook([&] {
    Layer& state = layer();
    const Device* device = state.drivers.find(handle);
    if (device == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    const Driver& driver = state.drivers.of(device->driver->handle);
    *summary = {device->total,
                device->max_alloc,
                usable_size(*device, state.settings, state.accounts),
                state.accounts.budget_of(*device),
                driver.facts.has_relaxed_limits,
                state.pooling_of(driver, Kind::device, device),
                state.pooling_of(driver, Kind::shared, device),
                state.pooling_of(driver, Kind::host, nullptr)};
    return ZE_RESULT_SUCCESS;
  });
}

template <typename Function>
void* as_address(Function function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace

void* public_function(std::string_view name) {
  if (name == "zememGetStats") return as_address<zemem_pfnGetStats_t>(get_stats);
  if (name == "zememWouldFit") return as_address<zemem_pfnWouldFit_t>(would_fit);
  if (name == "zememTrim") return as_address<zemem_pfnTrim_t>(trim);
  if (name == "zememWriteReport") return as_address<zemem_pfnWriteReport_t>(write_report);
  return name == summarise_device_name ? as_address<SummariseDevice*>(summarise_device) : nullptr;
}

}  // namespace zemem
