#include "provider/devices.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "provider/next.hpp"
#include "provider/query.hpp"

namespace zemem {
namespace {

constexpr std::uint32_t intel = 0x8086;

bool is_xe2_or_later(const ze_device_properties_t& properties, std::uint32_t ip_version) {
  constexpr unsigned architecture_shift = 22;
  return properties.vendorId == intel && properties.type == ZE_DEVICE_TYPE_GPU &&
         ip_version >> architecture_shift >= 20;
}

// Intel's driver builds every kernel with 64-bit offsets on Data Center Max, and from Xe2 on.
bool forces_large_offsets(const ze_device_properties_t& properties, std::uint32_t ip_version) {
  const std::uint32_t id = properties.deviceId;
  const bool data_center_max = (id & 0xfff0) == 0x0bd0 || id == 0x0b69 || id == 0x0b6e;
  return (properties.vendorId == intel && data_center_max) || is_xe2_or_later(properties, ip_version);
}

// Intel's driver reports 1.3.BUILD, whatever version of the API it has. One built without a tag reports build
// 0.
std::uint32_t intel_build_in(std::uint32_t driver_version) {
  constexpr std::uint32_t version_1_3 = 0x0103'0000;
  return driver_version >> 24 == 1 && driver_version > version_1_3 ? driver_version - version_1_3 : 0;
}

Bytes host_memory_size() { return static_cast<Bytes>(sysconf(_SC_PHYS_PAGES)) * getpagesize(); }

void describe(DriverFacts& driver, ze_device_handle_t handle, const Device* root, std::uint32_t index,
              bool has_ip_version) {
  newer::DeviceIpVersion ip;
  ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, has_ip_version ? &ip : nullptr};
  if (next::device_properties(handle, &properties) != ZE_RESULT_SUCCESS) return;

  Device& device = driver.devices.emplace_back();
  device = {.handle = handle,
            .driver = &driver,
            .root = root != nullptr ? root : &device,
            .index = index,
            .name = std::string(properties.name, strnlen(properties.name, sizeof properties.name)),
            .type = properties.type,
            .is_intels = properties.vendorId == intel,
            .integrated = (properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED) != 0,
            .forces_large_offsets = forces_large_offsets(properties, ip.version),
            .has_pool_in_driver = is_xe2_or_later(properties, ip.version),
            .max_alloc = properties.maxMemAllocSize};
  device.takes_whole_pages = device.is_intels && device.is_gpu() && !driver.counts_bytes;
  const auto memories = query_all<ze_device_memory_properties_t>(
      [&](auto... out) { return next::device_memories(handle, out...); },
      {ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES});
  for (const ze_device_memory_properties_t& memory : memories) device.total += memory.totalSize;
  if (device.total == 0) device.total = root != nullptr ? root->total : host_memory_size();

  for (auto* part :
       query_all<ze_device_handle_t>([&](auto... out) { return next::get_sub_devices(handle, out...); })) {
    describe(driver, part, device.root, index, has_ip_version);
  }
}

}  // namespace

std::uint32_t DriverFacts::discover(ze_driver_handle_t driver, std::uint32_t first_index) {
  handle = driver;
  devices.clear();
  if (driver == nullptr) return first_index;
  const auto extensions = query_all<ze_driver_extension_properties_t>(
      [&](auto... out) { return next::driver_extensions(driver, out...); });
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(extensions, [&](const auto& extension) { return name == extension.name; });
  };
  has_relaxed_limits = has(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME);
  has_counter_based_pools = has("ZE_experimental_event_pool_counter_based");
  has_usable_memory = has("ZE_extension_device_usablemem_size_properties");
  const char* sysman = std::getenv("ZES_ENABLE_SYSMAN");
  has_sysman_on_core_handles = sysman != nullptr && std::string_view(sysman) == "1";
  ze_driver_memory_free_ext_properties_t policies{ZE_STRUCTURE_TYPE_DRIVER_MEMORY_FREE_EXT_PROPERTIES};
  ze_driver_properties_t properties{ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES,
                                    has(ZE_MEMORY_FREE_POLICIES_EXT_NAME) ? &policies : nullptr};
  next::driver_properties(driver, &properties);
  reported_free_policies = policies.freePolicies;
  intel_build = intel_build_in(properties.driverVersion);
  for (auto* root :
       query_all<ze_device_handle_t>([&](auto... out) { return next::get_devices(driver, out...); })) {
    describe(*this, root, nullptr, first_index, has("ZE_extension_device_ip_version"));
    if (find(root) != nullptr) ++first_index;
  }
  return first_index;
}

const Device* DriverFacts::find(ze_device_handle_t device) const {
  const auto found = std::ranges::find(devices, device, &Device::handle);
  return found == devices.end() ? nullptr : &*found;
}

bool DriverFacts::all_integrated() const { return std::ranges::all_of(devices, &Device::integrated); }

}  // namespace zemem
