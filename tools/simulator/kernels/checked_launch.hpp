// Gives a kernel that checks itself the bounds of its pointers, and reports what it has found.
//
// The reports wait until the kernel has ended. Its threads start in the middle of the range, so the first
// failure may be far from the object's end, and only all of them show the nearest.
#pragma once

#include <condition_variable>
#include <thread>

#include "simulator/instrument/bounds_plan.hpp"
#include "simulator/kernels/pointer_origins.hpp"

namespace zemem::sim {

// It lives while the kernel runs, and all of it works without the simulator's lock.
class CheckedLaunch {
 public:
  // Fills in the parts of `data` that are for checks. `fault` has what all reports of this launch share.
  CheckedLaunch(const Launch& launch, const BoundsPlan& plan, const guards::Fault& fault, LaunchData& data);
  CheckedLaunch(const CheckedLaunch&) = delete;
  ~CheckedLaunch();

 private:
  struct Failure {
    guards::CheckedAccess access;
    Address address = 0;
    std::uint64_t work_item = 0;
    bool is_reported = false;
  };

  static void on_failure(const LaunchData* data, std::uint64_t site, std::uint64_t object,
                         std::uint64_t offset, Bytes size, std::uint64_t work_item,
                         std::uint64_t rounds) noexcept;
  MemoryObject object_of(std::uint64_t object) const;
  Failure describe(const CheckSite& site, std::uint64_t object, std::uint64_t offset) const;
  void note(std::size_t site, const Failure& failure);
  void report();

  const Launch& launch_;
  const BoundsPlan& plan_;
  const guards::Fault fault_;
  PointerOrigins origins_;
  std::vector<MemoryObject> argument_objects_;
  std::vector<PointerBounds> argument_bounds_;

  std::mutex report_lock_;
  std::mutex lock_;                          // for the rest
  std::map<std::size_t, Failure> failures_;  // the nearest one of each site
  std::condition_variable ended_;
  bool has_ended_ = false;
  std::thread reporter_;  // for a kernel that does not end
};

}  // namespace zemem::sim
