// What the simulator must know of a kernel that checks for races and for reads of unset bytes. Both checks
// keep shadow memory, which is a record for each byte that the kernel can touch.
#pragma once

#include "simulator/instrument/launch_data.hpp"
#include "simulator/instrument/module.hpp"

namespace zemem::sim {

// A local variable, or the memory of a local parameter.
struct LocalObject {
  std::string name;
  Bytes size = 0;
  std::optional<std::size_t> parameter;  // the launch then gives the size
  bool is_initialised = false;
};

struct AccessSite {
  guards::Access access = guards::Access::read;
  Bytes size = 0;
  bool is_atomic = false;
  ir::Line line;
};

// The number of a site must fit into a Taint. A kernel's further accesses are not checked.
inline constexpr std::size_t most_sites = (1U << 15) - 1;

// The kernel counts the sites from 1.
struct ShadowPlan {
  std::vector<LocalObject> locals;  // empty if local memory is not checked
  std::vector<AccessSite> race_sites;
  std::vector<AccessSite> unset_sites;
  bool marks_writes = false;  // all of its writes to device memory
};

// A word that tells which work item makes an access, and how many barriers it has passed.
namespace position {
inline constexpr std::uint64_t sub_group_step = std::uint64_t{1} << 16;
inline constexpr std::uint64_t group_step = std::uint64_t{1} << 40;
}  // namespace position

// A word that goes with a value. It is 0 unless the value was made from unset bytes, and then tells of the
// read that fetched them.
namespace taint {
inline constexpr std::uint64_t place_mask = (std::uint64_t{1} << 47) - 1;  // an address in device memory, or
inline constexpr std::uint64_t is_local = std::uint64_t{1} << 47;          // an offset in all local objects
inline constexpr unsigned site_shift = 48;
// It is a mistake even to copy the value to global memory. Padding, for one, may be copied.
inline constexpr std::uint64_t must_not_copy = std::uint64_t{1} << 63;
}  // namespace taint

}  // namespace zemem::sim
