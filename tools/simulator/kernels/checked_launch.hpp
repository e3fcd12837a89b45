// Gives a kernel that checks itself the bounds of its pointers, and takes the failures that it finds.
#pragma once

#include "simulator/instrument/bounds_plan.hpp"
#include "simulator/kernels/launch_findings.hpp"
#include "simulator/kernels/pointer_origins.hpp"

namespace zemem::sim {

// It lives while the kernel runs, and all of it works without the simulator's lock.
class CheckedLaunch {
 public:
  // Fills in the parts of `data` that are for the bounds checks.
  CheckedLaunch(const BoundsPlan& plan, PointerOrigins& origins, LaunchFindings& findings, LaunchData& data);
  CheckedLaunch(const CheckedLaunch&) = delete;

 private:
  static void on_failure(const LaunchData* data, std::uint64_t site, std::uint64_t object,
                         std::uint64_t offset, Bytes size, std::uint64_t work_item,
                         std::uint64_t rounds) noexcept;
  MemoryObject object_of(std::uint64_t object) const;
  LaunchFindings::Failure describe(const CheckSite& site, std::uint64_t object, std::uint64_t offset) const;

  const BoundsPlan& plan_;
  PointerOrigins& origins_;
  LaunchFindings& findings_;
  std::vector<const MemoryObject*> objects_;  // for the kernel's marks
  std::vector<MemoryObject> argument_objects_;
  std::vector<PointerBounds> argument_bounds_;
};

}  // namespace zemem::sim
