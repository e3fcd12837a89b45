#include "simulator/identity.hpp"

#include <thread>

#include "frameworks/table.hpp"
#include "simulator/kernels/engine_search.hpp"

namespace zemem::sim {

std::uint32_t subslice_count() {
  // llama.cpp divides by a sixteenth of the compute units, so there must be at least 16.
  static const std::uint32_t count = std::max(std::thread::hardware_concurrency(), 16 / units_per_subslice);
  return count;
}

ze_device_uuid_t device_uuid(std::uint32_t device_index) {
  return {{'z', 'e', 'm', 'e', 'm', static_cast<std::uint8_t>(device_index)}};
}

IpVersion claimed_ip_version(const Config& config) {
  if (config.ip_version) return *config.ip_version;
  for (const Framework* framework : frameworks::all) {
    if (framework->ip_version && !loaded_library(*framework->libraries.begin()).empty())
      return *framework->ip_version;
  }
  return frameworks::usual_ip_version;
}

}  // namespace zemem::sim
