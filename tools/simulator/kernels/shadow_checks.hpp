// The simulator's side of the checks for races, divergent barriers and reads of unset bytes, for one launch.
#pragma once

#include "simulator/instrument/pipeline.hpp"
#include "simulator/kernels/launch_findings.hpp"
#include "simulator/kernels/local_races.hpp"

namespace zemem::sim {

// The numbers of the groups whose local memory is not checked. They lie between the first few and the last.
Range unwatched_groups_of(const Launch& launch);

// It lives while the kernel runs, and works without the simulator's lock.
class ShadowChecks {
 public:
  // Fills in the parts of `data` that are for these checks, after a CheckedLaunch has filled in its own.
  ShadowChecks(const Launch& launch, const RewrittenKernel& kernel, LaunchFindings& findings,
               LaunchData& data);
  ShadowChecks(const ShadowChecks&) = delete;

  // The scheduler calls these on the thread that runs the group.
  void start_group(std::uint64_t number) const;
  // `absent` has ended, or waits at another step than `present`.
  void on_divergence(const WorkItem& present, const WorkItem& absent, std::size_t present_count) const;

 private:
  void serve_local_checks(LaunchData& data);
  void serve_device_checks(LaunchData& data);
  // For an offset in all local objects, one after the other.
  guards::CheckedAccess describe_local(guards::Problem problem, Bytes offset) const;
  void on_race(const LocalRaces::Race& race, Bytes size) const;
  void on_unset_read(std::uint64_t taint) const;

  const Launch& launch_;
  const RewrittenKernel& kernel_;
  LaunchFindings& findings_;
  const Range unwatched_;
  std::vector<Range> locals_;  // their offsets
  std::vector<std::uint64_t> has_unset_;
};

}  // namespace zemem::sim
