// The devices, and what a program can ask about them.
#include <level_zero/zes_ddi.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "simulator/identity.hpp"
#include "simulator/tables.hpp"
#include "simulator/work/queues.hpp"

namespace zemem::sim {
namespace {

// Programs compute a mask as (1 << bits) - 1, which 64 bits would overflow.
constexpr std::uint32_t timestamp_bits = 63;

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
  // The newer structure asks for ticks in a second, and the older one for nanoseconds in a tick.
  const bool wants_frequency = properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
  *properties = {.stype = properties->stype,
                 .pNext = properties->pNext,
                 .type = state().config.npu ? ZE_DEVICE_TYPE_VPU : ZE_DEVICE_TYPE_GPU,
                 .vendorId = intel_vendor_id,
                 .maxMemAllocSize = state().config.max_alloc_size,
                 .maxHardwareContexts = 1024,
                 .numThreadsPerEU = 1,
                 .physicalEUSimdWidth = 1,
                 .numEUsPerSubslice = units_per_subslice,
                 .numSubslicesPerSlice = subslice_count(),
                 .numSlices = 1,
                 .timerResolution = wants_frequency ? 1'000'000'000U : 1U,
                 .timestampValidBits = timestamp_bits,
                 .kernelTimestampValidBits = timestamp_bits,
                 .uuid = device_uuid(device.index)};
  std::snprintf(properties->name, sizeof properties->name, "%s", device_name);
  if (auto* version = find_in_chain<newer::DeviceIpVersion>(properties->pNext, newer::device_ip_version_type))
    version->version = claimed_ip_version(state().config).packed();
  if (auto* count = find_in_chain<ze_eu_count_ext_t>(properties->pNext, ZE_STRUCTURE_TYPE_EU_COUNT_EXT)) {
    count->numTotalEUs = units_per_subslice * subslice_count();
  }
  if (auto* usable = find_in_chain<newer::UsableMemory>(properties->pNext, newer::usable_memory_type))
    usable->size = state().heap.free_on(device.root);
  if (state().config.is_integrated()) properties->flags |= ZE_DEVICE_PROPERTY_FLAG_INTEGRATED;
  if (device.root != &device) {
    properties->flags |= ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE;
    properties->subdeviceId = device.index - device.root->children.front()->index;
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_queue_groups(ze_device_handle_t /*device*/, std::uint32_t* count,
                             ze_command_queue_group_properties_t* groups) {
  return enumerate(copy_only_ordinal + 1, count, groups, [](auto& group, std::uint32_t ordinal) {
    group.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    if (ordinal != copy_only_ordinal) group.flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    group.maxMemoryFillPatternSize = 128;
    group.numQueues = 1;
  });
}

ze_result_t get_memories(ze_device_handle_t device, std::uint32_t* count,
                         ze_device_memory_properties_t* memories) {
  return enumerate(1, count, memories, [&](auto& memory, auto) {
    const Bytes total = state().config.npu ? 0 : state().memory_of(object<Device>(device));
    memory = {memory.stype, memory.pNext, 0, 0, 64, total, "simulated"};
  });
}

ze_result_t get_memory_access(ze_device_handle_t /*device*/, ze_device_memory_access_properties_t* access) {
  constexpr std::uint32_t full = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
  *access = {access->stype, access->pNext, full, full, full, full, 0};
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_caches(ze_device_handle_t /*device*/, std::uint32_t* count,
                       ze_device_cache_properties_t* caches) {
  return enumerate(1, count, caches, [](auto& cache, auto) {
    cache = {cache.stype, cache.pNext, 0, cache_size};
  });
}

// Zeroes say that kernels cannot use images. The simulator only copies to and from them.
ze_result_t get_image_limits(ze_device_handle_t /*device*/, ze_device_image_properties_t* limits) {
  *limits = {limits->stype, limits->pNext};
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_external_memory(ze_device_handle_t /*device*/,
                                ze_device_external_memory_properties_t* kinds) {
  constexpr std::uint32_t file = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
  *kinds = {kinds->stype, kinds->pNext, file, file, 0, 0};
  return ZE_RESULT_SUCCESS;
}

bool have_peer_access(ze_device_handle_t device, ze_device_handle_t peer) {
  return state().config.peer_access || object<Device>(device).root == object<Device>(peer).root;
}

ze_result_t get_peer_properties(ze_device_handle_t device, ze_device_handle_t peer,
                                ze_device_p2p_properties_t* properties) {
  constexpr std::uint32_t all = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
  properties->flags = have_peer_access(device, peer) ? all : 0;
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_times(ze_device_handle_t /*device*/, std::uint64_t* on_host, std::uint64_t* on_device) {
  *on_host = *on_device = device_time();
  return ZE_RESULT_SUCCESS;
}

ze_result_t can_access_peer(ze_device_handle_t device, ze_device_handle_t peer, ze_bool_t* can) {
  *can = have_peer_access(device, peer) ? 1 : 0;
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
  const Device* root = object<Device>(device).root;
  return state().wait(UINT64_MAX, state().scheduler.backlog(Scheduler::UpTo::job, [&](const Job& job) {
    return job.progress->device->root == root;
  }));
}

ze_result_t get_status(ze_device_handle_t /*device*/) {
  const bool is_lost =
      state().config.fail_result == ZE_RESULT_ERROR_DEVICE_LOST && state().counters.injected_failures != 0;
  return is_lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

// Sysman's handles for a device and for its one memory module are the device's own.
ze_result_t get_managed_properties(zes_device_handle_t device, zes_device_properties_t* properties) {
  *properties = {properties->stype, properties->pNext, {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES}};
  properties->numSubdevices = static_cast<std::uint32_t>(object<Device>(device).children.size());
  return get_device_properties(device, &properties->core);
}

ze_result_t get_processes(zes_device_handle_t device, std::uint32_t* count, zes_process_state_t* states) {
  if (!state().config.tells_sizes) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  std::vector<OtherProcess> all = state().config.other_processes;
  all.push_back({static_cast<std::uint32_t>(getpid()), state().heap.used_on(object<Device>(device).root)});
  return enumerate(all.size(), count, states, [&](auto& written, std::uint32_t index) {
    written = {written.stype, written.pNext, all[index].id, all[index].bytes};
  });
}

ze_result_t get_memory_modules(zes_device_handle_t device, std::uint32_t* count, zes_mem_handle_t* modules) {
  if (!state().config.tells_sizes) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  return enumerate(1, count, modules, [&](auto& handle, auto) { hand_out(&handle, device); });
}

ze_result_t get_memory_state(zes_mem_handle_t module, zes_mem_state_t* memory) {
  *memory = {memory->stype, memory->pNext, ZES_MEM_HEALTH_OK,
             state().heap.free_on(object<Device>(module).root), state().config.total};
  return ZE_RESULT_SUCCESS;
}

}  // namespace

void fill_sysman_device(Table table) {
  auto& device = table.as<zes_device_dditable_t>();
  device.pfnGetProperties = entry<get_managed_properties>;
  device.pfnProcessesGetState = entry<get_processes>;
  device.pfnEnumMemoryModules = entry<get_memory_modules>;
  table.put(newer_entry::zesDeviceGet, entry<get_devices>);
}

void fill_sysman_memory(Table table) {
  table.as<zes_memory_dditable_t>().pfnGetState = entry<get_memory_state>;
}

void fill_device(Table table) {
  auto& device = table.as<ze_device_dditable_t>();
  device.pfnGet = entry<get_devices>;
  device.pfnGetSubDevices = entry<get_sub_devices>;
  device.pfnGetProperties = entry<get_device_properties>;
  device.pfnGetCommandQueueGroupProperties = entry<get_queue_groups>;
  device.pfnGetMemoryProperties = entry<get_memories>;
  device.pfnGetMemoryAccessProperties = entry<get_memory_access>;
  device.pfnGetCacheProperties = entry<get_caches>;
  device.pfnGetImageProperties = entry<get_image_limits>;
  device.pfnGetExternalMemoryProperties = entry<get_external_memory>;
  device.pfnGetP2PProperties = entry<get_peer_properties>;
  device.pfnGetGlobalTimestamps = entry<get_times>;
  device.pfnCanAccessPeer = entry<can_access_peer>;
  device.pfnGetStatus = entry<get_status>;
  device.pfnSetCacheAdviceExt = entry<set_cache_advice>;
  table.put(newer_entry::zeDeviceGetRootDevice, entry<get_root_device>);
  table.put(newer_entry::zeDeviceSynchronize, entry<synchronize_device>);
}

}  // namespace zemem::sim
