// SYCL says that every Level Zero GPU of Intel's has ESIMD, and asks the driver nothing about it. The
// simulator must pose as such a GPU and cannot run ESIMD, so the preload corrects the two queries of a
// device's aspects.
#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "sycl_backend.hpp"

// sycl::device::has(sycl::aspect), and what is behind sycl::device::get_info<sycl::info::device::aspects>().
#define ZEMEM_SYCL_HAS "_ZNK4sycl3_V16device3hasENS0_6aspectE"
#define ZEMEM_SYCL_ASPECTS                                                                       \
  "_ZNK4sycl3_V16device13get_info_implINS0_4info6device7aspectsEEENS0_6detail11ABINeutralTINS6_" \
  "19is_device_info_descIT_E11return_typeEE4typeEv"

namespace zemem::dispatch {

enum class SyclAspect : int { esimd = 53 };

// Has the layout of a std::vector, and is returned from a function in the same way.
struct SyclAspects {
  SyclAspect* begin;
  SyclAspect* end;
  SyclAspect* end_of_storage;
};

namespace {

constexpr Interposed has_function{ZEMEM_SYCL_HAS, {ZEMEM_SYCL_BACKEND("6device")}};
constexpr Interposed aspects_function{ZEMEM_SYCL_ASPECTS, {ZEMEM_SYCL_BACKEND("6device")}};

// With --simulate, the simulator is the only Level Zero driver.
bool is_simulated(const OriginalFunction& original, const void* device) {
  const char* drivers = std::getenv("ZE_ENABLE_ALT_DRIVERS");
  return drivers != nullptr && std::string_view(drivers).ends_with("libzemem_simulator.so") &&
         is_on_level_zero(original, device);
}

}  // namespace

ZEMEM_EXPORT bool zememDeviceHas(const void* device, SyclAspect aspect) __asm__(ZEMEM_SYCL_HAS);
ZEMEM_EXPORT SyclAspects zememDeviceAspects(const void* device) __asm__(ZEMEM_SYCL_ASPECTS);

bool zememDeviceHas(const void* device, SyclAspect aspect) {
  const OriginalFunction original = find_original(has_function, __builtin_return_address(0));
  if (aspect == SyclAspect::esimd && is_simulated(original, device)) return false;
  return original.as<decltype(zememDeviceHas)>()(device, aspect);
}

SyclAspects zememDeviceAspects(const void* device) {
  const OriginalFunction original = find_original(aspects_function, __builtin_return_address(0));
  SyclAspects aspects = original.as<decltype(zememDeviceAspects)>()(device);
  if (is_simulated(original, device))
    aspects.end = std::remove(aspects.begin, aspects.end, SyclAspect::esimd);
  return aspects;
}

}  // namespace zemem::dispatch
