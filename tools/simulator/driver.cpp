// Start-up, the driver, its devices and contexts.
#include <algorithm>
#include <cstdio>

#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

ze_result_t init(ze_init_flags_t flags) {
  const bool wants_gpu = flags == 0 || (flags & ZE_INIT_FLAG_GPU_ONLY) != 0;
  return state().configured && wants_gpu ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

ze_result_t get_drivers(std::uint32_t* count, ze_driver_handle_t* drivers) {
  if (!state().configured) return ZE_RESULT_ERROR_UNINITIALIZED;
  return enumerate(1, count, drivers, [](auto& handle, auto) { hand_out(&handle, &state()); });
}

ze_result_t init_drivers(std::uint32_t* count, ze_driver_handle_t* drivers, const FlagsDesc* desc) {
  if ((desc->flags & gpu_driver_type) != 0) return get_drivers(count, drivers);
  *count = 0;
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_api_version(ze_driver_handle_t /*driver*/, ze_api_version_t* version) {
  *version = static_cast<ze_api_version_t>(state().api_version);
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_driver_properties(ze_driver_handle_t /*driver*/, ze_driver_properties_t* properties) {
  properties->uuid = {{'z', 'e', 'm', 'e', 'm'}};
  properties->driverVersion = 1;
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
  std::vector<const char*> names{ZE_MODULE_PROGRAM_EXP_NAME};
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
                        changed.same_addresses == now.same_addresses;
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
  for (const auto find : {inspection_extension, memory_extension, ipc_extension, kernel_extension}) {
    if (void* function = find(name)) return hand_out(address, function);
  }
  return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t get_last_error(ze_driver_handle_t /*driver*/, const char** text) { return hand_out(text, ""); }

ze_context_handle_t get_default_context(ze_driver_handle_t /*driver*/) {
  return reinterpret_cast<ze_context_handle_t>(&state().default_context);
}

ze_result_t get_devices(ze_driver_handle_t /*driver*/, std::uint32_t* count, ze_device_handle_t* devices) {
  return enumerate(state().config.devices, count, devices,
                   [](auto& handle, std::uint32_t index) { hand_out(&handle, &state().devices[index]); });
}

ze_result_t get_sub_devices(ze_device_handle_t device, std::uint32_t* count, ze_device_handle_t* devices) {
  const auto& children = object<Device>(device).children;
  return enumerate(children.size(), count, devices,
                   [&](auto& handle, std::uint32_t index) { hand_out(&handle, children[index]); });
}

ze_result_t get_root_device(ze_device_handle_t handle, ze_device_handle_t* root) {
  const Device& device = object<Device>(handle);
  return hand_out(root, device.root == &device ? nullptr : device.root);
}

ze_result_t get_device_properties(ze_device_handle_t handle, ze_device_properties_t* properties) {
  const Device& device = object<Device>(handle);
  *properties = {.stype = properties->stype,
                 .pNext = properties->pNext,
                 .type = ZE_DEVICE_TYPE_GPU,
                 .maxMemAllocSize = state().config.max_alloc_size,
                 .maxHardwareContexts = 1024,
                 .numThreadsPerEU = 1,
                 .physicalEUSimdWidth = 1,
                 .numEUsPerSubslice = 1,
                 .numSubslicesPerSlice = 1,
                 .numSlices = 1,
                 .timerResolution = 1,
                 .uuid = {{'z', 'e', 'm', 'e', 'm', static_cast<std::uint8_t>(device.index)}}};
  std::snprintf(properties->name, sizeof properties->name, "zemem simulator");
  if (state().config.integrated) properties->flags |= ZE_DEVICE_PROPERTY_FLAG_INTEGRATED;
  if (device.root != &device) {
    properties->flags |= ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE;
    properties->subdeviceId = device.index - device.root->children.front()->index;
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_queue_groups(ze_device_handle_t /*device*/, std::uint32_t* count,
                             ze_command_queue_group_properties_t* groups) {
  return enumerate(1, count, groups, [](auto& group, auto) {
    group.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    group.maxMemoryFillPatternSize = 128;
    group.numQueues = 1;
  });
}

ze_result_t get_memories(ze_device_handle_t device, std::uint32_t* count,
                         ze_device_memory_properties_t* memories) {
  return enumerate(1, count, memories, [&](auto& memory, auto) {
    memory = {memory.stype, memory.pNext, 0, 0, 64, state().memory_of(object<Device>(device)), "simulated"};
  });
}

ze_result_t get_memory_access(ze_device_handle_t /*device*/, ze_device_memory_access_properties_t* access) {
  constexpr std::uint32_t full = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
  *access = {access->stype, access->pNext, full, full, full, full, 0};
  return ZE_RESULT_SUCCESS;
}

ze_result_t can_access_peer(ze_device_handle_t /*device*/, ze_device_handle_t /*peer*/, ze_bool_t* can) {
  *can = 1;
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_cache_advice(ze_device_handle_t /*device*/, void* pointer, std::size_t /*size*/,
                             ze_cache_ext_region_t /*region*/) {
  Allocation* allocation = state().heap.live(pointer);
  if (allocation == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  allocation->advice |= 1U << 31;
  return ZE_RESULT_SUCCESS;
}

ze_result_t synchronize_device(ze_device_handle_t device) {
  return state().wait(UINT64_MAX, [&] { return !state().scheduler.busy(object<Device>(device)); });
}

// A destroyed context's handle comes back at once, as it can from Intel's driver.
ze_result_t create_context_for(ze_driver_handle_t /*driver*/, const ze_context_desc_t* /*desc*/,
                               std::uint32_t count, ze_device_handle_t* devices,
                               ze_context_handle_t* handle) {
  auto& contexts = state().contexts;
  const auto unused = std::ranges::find(contexts, std::uint64_t{0}, &Context::roots);
  Context& context = unused != contexts.end() ? *unused : contexts.emplace_back();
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
  context.roots = 0;
  return ZE_RESULT_SUCCESS;
}

}  // namespace

void fill_global(Table table) {
  table.as<ze_global_dditable_t>().pfnInit = entry<init>;
  table.since(10, 1, entry<init_drivers>);
}

void fill_driver(Table table) {
  auto& driver = table.as<ze_driver_dditable_t>();
  driver.pfnGet = entry<get_drivers>;
  driver.pfnGetApiVersion = entry<get_api_version>;
  driver.pfnGetProperties = entry<get_driver_properties>;
  driver.pfnGetIpcProperties = entry<get_ipc_properties>;
  driver.pfnGetExtensionProperties = entry<get_extensions>;
  driver.pfnGetExtensionFunctionAddress = entry<get_extension_function>;
  table.since(6, 6, entry<get_last_error>);
  table.since(14, 8, get_default_context);
}

void fill_device(Table table) {
  auto& device = table.as<ze_device_dditable_t>();
  device.pfnGet = entry<get_devices>;
  device.pfnGetSubDevices = entry<get_sub_devices>;
  device.pfnGetProperties = entry<get_device_properties>;
  device.pfnGetCommandQueueGroupProperties = entry<get_queue_groups>;
  device.pfnGetMemoryProperties = entry<get_memories>;
  device.pfnGetMemoryAccessProperties = entry<get_memory_access>;
  device.pfnCanAccessPeer = entry<can_access_peer>;
  device.pfnGetStatus = succeed;
  device.pfnSetCacheAdviceExt = entry<set_cache_advice>;
  table.since(7, 18, entry<get_root_device>);
  table.since(14, 22, entry<synchronize_device>);
}

void fill_context(Table table) {
  auto& context = table.as<ze_context_dditable_t>();
  context.pfnCreate = entry<create_context>;
  context.pfnCreateEx = entry<create_context_for>;
  context.pfnDestroy = entry<destroy_context>;
  context.pfnGetStatus = succeed;
  context.pfnSystemBarrier = succeed;
}

void fill_sysman_global(Table table) { table.since(5, 0, entry<init>); }
void fill_sysman_driver(Table table) { table.since(5, 2, entry<get_drivers>); }

}  // namespace zemem::sim
