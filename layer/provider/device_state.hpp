// What a driver tells of a device at this moment: its free memory, who else uses it, and what it can reach.
#pragma once

#include <level_zero/zes_ddi.h>

#include <optional>
#include <vector>

#include "provider/device_summary.hpp"
#include "provider/devices.hpp"
#include "provider/next.hpp"

namespace zemem {

// Each part is missing where the driver does not tell.
struct DeviceState {
  std::optional<Bytes> free;
  std::vector<OtherProcess> others;  // largest first
  bool knows_others = false;

  Bytes held_by_others() const;
};

// Starts sysman in the driver if it has not been started, so it is for failures and `zemem info` only.
DeviceState read_device_state(const Device& device);
// These two are false if the driver does not say.
bool lacks_peer_access(const Device& device, const Device& peer);
bool is_lost(const Device& device);

namespace next {

inline NextFunction<ze_pfnDeviceCanAccessPeer_t> can_access_peer;
inline NextFunction<ze_pfnDeviceGetStatus_t> device_status;

inline NextFunction<newer::SysmanInit> sysman_init;
inline NextFunction<newer::SysmanGetDrivers> sysman_drivers;
inline NextFunction<newer::SysmanGetDevices> sysman_devices;
inline NextFunction<zes_pfnDeviceGetProperties_t> sysman_properties;
inline NextFunction<zes_pfnDeviceProcessesGetState_t> sysman_processes;
inline NextFunction<zes_pfnDeviceEnumMemoryModules_t> sysman_memories;
inline NextFunction<zes_pfnMemoryGetState_t> sysman_memory_state;

}  // namespace next
}  // namespace zemem
