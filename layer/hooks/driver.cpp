// The Driver and Device tables.
#include "hooks/extensions.hpp"
#include "hooks/hook_table.hpp"
#include "hooks/public_api.hpp"
#include "provider/device_state.hpp"
#include "runtime/queries.hpp"

namespace zemem {
namespace {

ze_result_t extension_function(ze_driver_handle_t handle, const char* name, void** function) {
  if (handle == nullptr || name == nullptr || function == nullptr)
    return next::extension_function(handle, name, function);
  return run_hook([&] {
    Driver& driver = runtime().drivers.of(handle);
    if (void* own = public_function(name)) {
      *function = own;
      return ZE_RESULT_SUCCESS;
    }
    const ze_result_t result = next::extension_function(handle, name, function);
    if (result != ZE_RESULT_SUCCESS || *function == nullptr) return result;
    *function = wrap_extension(driver, name, *function);
    return *function != nullptr ? result : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  });
}

ze_context_handle_t default_context(ze_driver_handle_t driver) {
  ze_context_handle_t context = next::default_context(driver);
  if (context == nullptr) return context;
  run_hook([&] {
    runtime().drivers.add_context(context, runtime().drivers.of(driver));
    return ZE_RESULT_SUCCESS;
  });
  return context;
}

// Every program makes this call, however it got its driver.
ze_result_t get_devices(ze_driver_handle_t driver, std::uint32_t* count, ze_device_handle_t* devices) {
  return run_hook([&] {
    const ze_result_t result = next::get_devices(driver, count, devices);
    if (result == ZE_RESULT_SUCCESS) runtime().drivers.of(driver);
    return result;
  });
}

ze_result_t get_device_properties(ze_device_handle_t handle, ze_device_properties_t* properties) {
  return device_properties(runtime(), handle, properties);
}

ze_result_t get_device_status(ze_device_handle_t device) {
  return explained(next::device_status(device), [&] { return CallFacts{"zeDeviceGetStatus", device}; });
}

ze_result_t synchronize_device(ze_device_handle_t device) {
  return explained(runtime().work.synchronize(device, [&] { return next::synchronize_device(device); }), [&] {
    return CallFacts{"zeDeviceSynchronize", device};
  });
}

ze_result_t set_cache_advice(ze_device_handle_t handle, void* pointer, std::size_t size,
                             ze_cache_ext_region_t region) {
  const auto in_driver = [&] { return next_of<set_cache_advice>(handle, pointer, size, region); };
  const Device* device = runtime().drivers.find(handle);
  if (device == nullptr) return in_driver();
  return run_hook(
      [&] { return runtime().drivers.of(*device).block_calls.advise(address_of(pointer), in_driver); });
}

}  // namespace

ZEMEM_HOOK_TABLE(Driver) {
  using Table = ze_driver_dditable_t;
  table.keep(ZEMEM_ENTRY(Table, pfnGet), next::get_drivers);
  table.keep(ZEMEM_ENTRY(Table, pfnGetProperties), next::driver_properties);
  table.keep(ZEMEM_ENTRY(Table, pfnGetExtensionProperties), next::driver_extensions);
  table.hook(ZEMEM_ENTRY(Table, pfnGetExtensionFunctionAddress, 1), extension_function,
             next::extension_function, true);
  table.hook(newer_entry::zeDriverGetLastErrorDescription, last_error_description, next::last_error, true);
  table.hook(newer_entry::zeDriverGetDefaultContext, default_context, next::default_context);
}

ZEMEM_HOOK_TABLE(Device) {
  using Table = ze_device_dditable_t;
  table.hook(ZEMEM_ENTRY(Table, pfnGet), get_devices, next::get_devices);
  table.hook(ZEMEM_ENTRY(Table, pfnGetProperties), get_device_properties, next::device_properties);
  table.keep(ZEMEM_ENTRY(Table, pfnGetSubDevices), next::get_sub_devices);
  table.keep(ZEMEM_ENTRY(Table, pfnGetMemoryProperties), next::device_memories);
  table.keep(ZEMEM_ENTRY(Table, pfnGetCommandQueueGroupProperties), next::queue_groups);
  table.hook<set_cache_advice>(ZEMEM_ENTRY(Table, pfnSetCacheAdviceExt, 2));
  table.keep(ZEMEM_ENTRY(Table, pfnCanAccessPeer), next::can_access_peer);
  table.hook(ZEMEM_ENTRY(Table, pfnGetStatus), get_device_status, next::device_status);
  table.hook(newer_entry::zeDeviceSynchronize, synchronize_device, next::synchronize_device);
}

}  // namespace zemem
