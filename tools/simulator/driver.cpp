// Start-up, the driver and its contexts.
#include <algorithm>
#include <cstdio>

#include "simulator/faults/guard_functions.hpp"
#include "simulator/identity.hpp"
#include "simulator/intel_builds.hpp"
#include "simulator/tables.hpp"
#include "support/preload_facts.hpp"
#include "support/run_tally.hpp"

namespace zemem::sim {
namespace {

ze_result_t init(ze_init_flags_t flags) {
  const bool is_wanted =
      flags == 0 || (flags & (state().config.npu ? ZE_INIT_FLAG_VPU_ONLY : ZE_INIT_FLAG_GPU_ONLY)) != 0;
  return state().configured && is_wanted ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

// In a process that has replaced LD_PRELOAD, the simulator is the only part of zemem that can tell the
// verdict.
void tell_run_if_unchecked() {
  static std::atomic<bool> has_told{false};
  const PreloadFacts* facts = &zememPreloadFacts;
  if (facts == nullptr && !has_told.exchange(true))
    add_remark_to_run("A process was not checked, as its LD_PRELOAD no longer named zemem.");
}

ze_result_t get_drivers(std::uint32_t* count, ze_driver_handle_t* drivers) {
  tell_run_if_unchecked();
  if (!state().configured) return ZE_RESULT_ERROR_UNINITIALIZED;
  return enumerate(1, count, drivers, [](auto& handle, auto) { hand_out(&handle, &state()); });
}

ze_result_t init_drivers(std::uint32_t* count, ze_driver_handle_t* drivers, newer::FlagsDesc* desc) {
  if ((desc->flags & (state().config.npu ? newer::npu_driver_flag : newer::gpu_driver_flag)) != 0)
    return get_drivers(count, drivers);
  *count = 0;
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_api_version(ze_driver_handle_t /*driver*/, ze_api_version_t* version) {
  *version = static_cast<ze_api_version_t>(state().api_version);
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_driver_properties(ze_driver_handle_t /*driver*/, ze_driver_properties_t* properties) {
  properties->uuid = {{'z', 'e', 'm', 'e', 'm'}};
  constexpr std::uint32_t version_1_3 = 0x0103'0000;
  properties->driverVersion =
      acts_as_intels_driver() ? version_1_3 + static_cast<std::uint32_t>(state().config.intel_build) : 1;
  if (auto* free = find_in_chain<ze_driver_memory_free_ext_properties_t>(
          properties->pNext, ZE_STRUCTURE_TYPE_DRIVER_MEMORY_FREE_EXT_PROPERTIES)) {
    const auto flag_if = [](FreePolicies policy, std::uint32_t flag) {
      const FreePolicies set = state().config.free_policies;
      return set == policy || set == FreePolicies::both ? flag : 0;
    };
    free->freePolicies =
        flag_if(FreePolicies::blocking, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE) |
        flag_if(FreePolicies::defer, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE);
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_ipc_properties(ze_driver_handle_t /*driver*/, ze_driver_ipc_properties_t* properties) {
  properties->flags = ZE_IPC_PROPERTY_FLAG_MEMORY;
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_extensions(ze_driver_handle_t /*driver*/, std::uint32_t* count,
                           ze_driver_extension_properties_t* extensions) {
  std::vector<const char*> names{ZE_MODULE_PROGRAM_EXP_NAME, ZE_GLOBAL_OFFSET_EXP_NAME,
                                 "ZE_experimental_event_pool_counter_based", "ZEX_counter_based_event"};
  if (state().api_version >= ZE_MAKE_VERSION(1, 9))
    names.push_back("ZE_experimental_immediate_command_list_append");
  if (claimed_ip_version(state().config).packed() != 0) names.push_back("ZE_extension_device_ip_version");
  if (state().config.tells_sizes) names.push_back("ZE_extension_device_usablemem_size_properties");
  if (state().config.relaxed_limits) names.push_back(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME);
  if (state().config.free_policies < FreePolicies::none) names.push_back(ZE_MEMORY_FREE_POLICIES_EXT_NAME);
  return enumerate(names.size(), count, extensions, [&](auto& written, std::uint32_t index) {
    std::snprintf(written.name, sizeof written.name, "%s", names[index]);
    written.version = ZE_MAKE_VERSION(1, 0);
  });
}

ze_result_t read_counters(Counters* counters) {
  *counters = state().counters;
  return ZE_RESULT_SUCCESS;
}

ze_result_t describe_allocation(const void* pointer, AllocationFacts* facts) {
  const AllocationFacts* found = state().heap.holding(address_of(pointer));
  if (found == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  *facts = *found;
  return ZE_RESULT_SUCCESS;
}

ze_result_t change_setting(const char* variable, const char* value) {
  Config changed = state().config;
  const Config& now = state().config;
  const bool possible = changed.set(variable, value) && changed.devices == now.devices &&
                        changed.sub_devices == now.sub_devices && changed.integrated == now.integrated &&
                        changed.npu == now.npu && changed.same_addresses == now.same_addresses &&
                        changed.engine == now.engine;
  if (!possible) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  state().config = changed;
  return ZE_RESULT_SUCCESS;
}

void* inspection_extension(std::string_view name) {
  if (name == "zememSimCounters") return extension<read_counters>();
  if (name == "zememSimDescribe") return extension<describe_allocation>();
  return name == "zememSimSet" ? extension<change_setting>() : nullptr;
}

ze_result_t get_extension_function(ze_driver_handle_t /*driver*/, const char* name, void** address) {
  for (const auto find : {inspection_extension, memory_extension, ipc_extension, event_extension,
                          list_extension, kernel_extension, engine_extension, guard_extension}) {
    if (void* function = find(name)) return hand_out(address, function);
  }
  return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t get_last_error(ze_driver_handle_t /*driver*/, const char** text) { return hand_out(text, ""); }

ze_context_handle_t get_default_context(ze_driver_handle_t /*driver*/) {
  return reinterpret_cast<ze_context_handle_t>(&state().default_context);
}

// A destroyed context's handle comes back at once, as it can from Intel's driver.
ze_result_t create_context_for(ze_driver_handle_t /*driver*/, const ze_context_desc_t* /*desc*/,
                               std::uint32_t count, ze_device_handle_t* devices,
                               ze_context_handle_t* handle) {
  auto& destroyed = state().destroyed_contexts;
  Context& context = destroyed.empty() ? state().contexts.emplace_back() : *destroyed.back();
  if (!destroyed.empty()) destroyed.pop_back();
  context.roots = count == 0 ? UINT64_MAX : 0;
  for (auto* device : std::span(devices, count)) context.roots |= object<Device>(device).root->bit();
  return hand_out(handle, &context);
}

ze_result_t create_context(ze_driver_handle_t driver, const ze_context_desc_t* desc,
                           ze_context_handle_t* handle) {
  return create_context_for(driver, desc, 0, nullptr, handle);
}

ze_result_t destroy_context(ze_context_handle_t handle) {
  Context& context = object<Context>(handle);
  if (&context == &state().default_context || context.roots == 0) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  state().destroyed_contexts.push_back(&context);
  context.roots = 0;
  if (state().config.npu) state().heap.release_all_of(handle);
  return ZE_RESULT_SUCCESS;
}

}  // namespace

void fill_global(Table table) {
  table.as<ze_global_dditable_t>().pfnInit = entry<init>;
  table.put(newer_entry::zeInitDrivers, entry<init_drivers>);
}

void fill_driver(Table table) {
  auto& driver = table.as<ze_driver_dditable_t>();
  driver.pfnGet = entry<get_drivers>;
  driver.pfnGetApiVersion = entry<get_api_version>;
  driver.pfnGetProperties = entry<get_driver_properties>;
  driver.pfnGetIpcProperties = entry<get_ipc_properties>;
  driver.pfnGetExtensionProperties = entry<get_extensions>;
  driver.pfnGetExtensionFunctionAddress = entry<get_extension_function>;
  table.put(newer_entry::zeDriverGetLastErrorDescription, entry<get_last_error>);
  table.put(newer_entry::zeDriverGetDefaultContext, get_default_context);
}

void fill_context(Table table) {
  auto& context = table.as<ze_context_dditable_t>();
  context.pfnCreate = entry<create_context>;
  context.pfnCreateEx = entry<create_context_for>;
  context.pfnDestroy = entry<destroy_context>;
  context.pfnGetStatus = succeed;
  context.pfnSystemBarrier = succeed;
}

void fill_sysman_global(Table table) { table.put(newer_entry::zesInit, entry<init>); }
void fill_sysman_driver(Table table) { table.put(newer_entry::zesDriverGet, entry<get_drivers>); }

}  // namespace zemem::sim
