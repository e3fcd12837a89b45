#include "provider/device_state.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "provider/query.hpp"

namespace zemem {
namespace {

// This goes through the tables, and never through the loader's own zesInit. That one fills all tables anew,
// and meanwhile another thread's free of a pooled block could reach the driver past the layer.
zes_device_handle_t find_sysman_device(const Device& device, const ze_device_uuid_t& uuid) {
  // Intel's driver cannot have sysman started in both ways.
  if (device.driver->has_sysman_on_core_handles) return device.handle;
  static const bool has_started = next::sysman_init(0) == ZE_RESULT_SUCCESS;
  if (!has_started) return nullptr;
  for (auto* driver :
       query_all<zes_driver_handle_t>([](auto... out) { return next::sysman_drivers(out...); })) {
    for (auto* candidate :
         query_all<zes_device_handle_t>([&](auto... out) { return next::sysman_devices(driver, out...); })) {
      zes_device_properties_t properties{ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES};
      if (next::sysman_properties(candidate, &properties) == ZE_RESULT_SUCCESS &&
          std::memcmp(&properties.core.uuid, &uuid, sizeof uuid) == 0)
        return candidate;
    }
  }
  return nullptr;
}

std::optional<Bytes> read_free_memory(zes_device_handle_t device) {
  std::optional<Bytes> free;
  for (auto* memory :
       query_all<zes_mem_handle_t>([&](auto... out) { return next::sysman_memories(device, out...); })) {
    zes_mem_state_t state{ZES_STRUCTURE_TYPE_MEM_STATE};
    if (next::sysman_memory_state(memory, &state) != ZE_RESULT_SUCCESS) return std::nullopt;
    free = free.value_or(0) + state.free;
  }
  return free;
}

void read_other_processes(zes_device_handle_t device, DeviceState& state) {
  std::vector<OtherProcess>& others = state.others;
  for (const zes_process_state_t& process :
       query_all<zes_process_state_t>([&](auto... out) { return next::sysman_processes(device, out...); },
                                      {ZES_STRUCTURE_TYPE_PROCESS_STATE})) {
    state.knows_others = true;
    if (process.processId != static_cast<std::uint32_t>(getpid()) && process.memSize != 0)
      others.push_back({process.processId, process.memSize});
  }
  std::ranges::stable_sort(others, std::greater{}, &OtherProcess::bytes);
}

}  // namespace

Bytes DeviceState::held_by_others() const {
  Bytes sum = 0;
  for (const OtherProcess& process : others) sum += process.bytes;
  return sum;
}

DeviceState read_device_state(const Device& device) {
  const Device& root = *device.root;
  DeviceState state;
  newer::UsableMemory usable;
  ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
                                    root.driver->has_usable_memory ? &usable : nullptr};
  if (next::device_properties(root.handle, &properties) != ZE_RESULT_SUCCESS) return state;
  if (root.driver->has_usable_memory) state.free = usable.size;
  if (zes_device_handle_t managed = find_sysman_device(root, properties.uuid)) {
    if (!state.free) state.free = read_free_memory(managed);
    read_other_processes(managed, state);
  }
  return state;
}

bool lacks_peer_access(const Device& device, const Device& peer) {
  ze_bool_t has_access = 1;
  return device.root != peer.root &&
         next::can_access_peer(device.handle, peer.handle, &has_access) == ZE_RESULT_SUCCESS &&
         has_access == 0;
}

bool is_lost(const Device& device) {
  return next::device_status(device.handle) == ZE_RESULT_ERROR_DEVICE_LOST;
}

}  // namespace zemem
