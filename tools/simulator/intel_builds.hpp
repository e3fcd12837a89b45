// What ZEMEM_SIM_INTEL_BUILD changes: the ways in which builds of Intel's driver differ.
#pragma once

#include "simulator/state.hpp"

namespace zemem::sim {

// Operands for which the driver takes the base of the allocation that the pointer is in. The value is the
// first build that does not.
enum class BaseUse : std::uint32_t {
  copy_engine_region = 26241,
  copy_engine_image = 35563,
  timestamp_results = 36711,
  pitched_image = 38308,
  launch_count = 39395,
  timestamp_offsets = UINT32_MAX,
};

inline bool acts_as_intels_driver() { return state().config.intel_build != 0; }

// The address that the driver really uses for this operand.
inline Address address_used(BaseUse use, const void* pointer) {
  const bool uses_base =
      acts_as_intels_driver() && state().config.intel_build < static_cast<std::uint32_t>(use);
  const Allocation* allocation = uses_base ? state().heap.live(pointer) : nullptr;
  return allocation != nullptr ? allocation->base : address_of(pointer);
}

inline bool ipc_handles_have_offsets() {
  constexpr std::uint32_t first_build = 29735;
  const bool is_new = !acts_as_intels_driver() || state().config.intel_build >= first_build;
  return is_new && state().config.ipc_offsets;
}

}  // namespace zemem::sim
