// The Driver and Device tables.
#include "intercept/block_calls.hpp"
#include "intercept/extensions.hpp"
#include "intercept/hooks.hpp"
#include "intercept/public_api.hpp"
#include "limits/usable.hpp"

namespace zemem {
namespace {

ze_result_t extension_function(ze_driver_handle_t handle, const char* name, void** function) {
  if (handle == nullptr || name == nullptr || function == nullptr)
    return next::extension_function(handle, name, function);
  return run_hook([&] {
    Driver& driver = layer().drivers.of(handle);
    if (void* own = public_function(name)) {
      *function = own;
      return ZE_RESULT_SUCCESS;
    }
    const ze_result_t result = next::extension_function(handle, name, function);
    if (result == ZE_RESULT_SUCCESS && *function != nullptr)
      *function = wrap_extension(driver, name, *function);
    return result;
  });
}

// The layer's explanation stands until the driver has something newer to say.
ze_result_t last_error(ze_driver_handle_t driver, const char** text) {
  const ze_result_t result = next::last_error(driver, text);
  const ThreadState* thread = this_thread_state;
  if (text == nullptr || thread == nullptr || thread->failure.empty()) return result;
  if (result == ZE_RESULT_SUCCESS && *text != nullptr && **text != '\0' && thread->drivers_failure != *text)
    return result;
  *text = thread->failure.c_str();
  return ZE_RESULT_SUCCESS;
}

ze_context_handle_t default_context(ze_driver_handle_t driver) {
  ze_context_handle_t context = next::default_context(driver);
  if (context == nullptr) return context;
  run_hook([&] {
    layer().drivers.add_context(context, layer().drivers.of(driver));
    return ZE_RESULT_SUCCESS;
  });
  return context;
}

// Every program comes by here, whichever way it got its driver.
ze_result_t get_devices(ze_driver_handle_t driver, std::uint32_t* count, ze_device_handle_t* devices) {
  return run_hook([&] {
    const ze_result_t result = next::get_devices(driver, count, devices);
    if (result == ZE_RESULT_SUCCESS) layer().drivers.of(driver);
    return result;
  });
}

ze_result_t device_properties(ze_device_handle_t handle, ze_device_properties_t* properties) {
  const ze_result_t result = next::device_properties(handle, properties);
  const Device* device = result == ZE_RESULT_SUCCESS ? layer().drivers.find(handle) : nullptr;
  if (device != nullptr)
    properties->maxMemAllocSize = reported_max(*device, layer().settings, layer().accounts);
  return result;
}

ze_result_t set_cache_advice(ze_device_handle_t handle, void* pointer, std::size_t size,
                             ze_cache_ext_region_t region) {
  return run_hook([&] {
    const auto in_driver = [&] { return next_of<set_cache_advice>(handle, pointer, size, region); };
    const Device* device = layer().drivers.find(handle);
    return device == nullptr
               ? in_driver()
               : advise_memory(layer().drivers.of(device->driver->handle), address_of(pointer), in_driver);
  });
}

}  // namespace

ZEMEM_HOOK_TABLE(Driver) {
  using Table = ze_driver_dditable_t;
  table.keep(ZEMEM_ENTRY(Table, pfnGet), next::get_drivers);
  table.keep(ZEMEM_ENTRY(Table, pfnGetProperties), next::driver_properties);
  table.keep(ZEMEM_ENTRY(Table, pfnGetExtensionProperties), next::driver_extensions);
  table.hook(ZEMEM_ENTRY(Table, pfnGetExtensionFunctionAddress, 1), extension_function,
             next::extension_function, true);
  table.hook(Entry<newer::GetLastErrorDescription>{6, 6}, last_error, next::last_error, true);
  table.hook(Entry<newer::GetDefaultContext>{8, 14}, default_context, next::default_context);
}

ZEMEM_HOOK_TABLE(Device) {
  using Table = ze_device_dditable_t;
  table.hook(ZEMEM_ENTRY(Table, pfnGet), get_devices, next::get_devices);
  table.keep(ZEMEM_ENTRY(Table, pfnGetSubDevices), next::get_sub_devices);
  table.keep(ZEMEM_ENTRY(Table, pfnGetMemoryProperties), next::device_memories);
  table.keep(ZEMEM_ENTRY(Table, pfnGetCommandQueueGroupProperties), next::queue_groups);
  table.hook<set_cache_advice>(ZEMEM_ENTRY(Table, pfnSetCacheAdviceExt, 2));
  if (layer().settings.reported_max.source == ReportedMax::Source::driver) {
    table.keep(ZEMEM_ENTRY(Table, pfnGetProperties), next::device_properties);
  } else {
    table.hook(ZEMEM_ENTRY(Table, pfnGetProperties), device_properties, next::device_properties);
  }
}

}  // namespace zemem
