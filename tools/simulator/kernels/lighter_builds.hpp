// Gives a large launch of a checked kernel a build with fewer checks. It has no bounds checks if it can be
// proved that none would fail, and it leaves the groups that are watched to the first build.
#pragma once

#include "simulator/instrument/bounds_proof.hpp"
#include "simulator/kernels/build.hpp"
#include "simulator/kernels/pointer_origins.hpp"

namespace zemem::sim {

struct BuiltKernel {
  EngineKernel code;
  RewrittenKernel rewritten;
};

// Any thread may use it, without the simulator's lock.
class LighterBuilds {
 public:
  LighterBuilds(BuildSettings settings, const RewrittenKernel& first)
      : settings_(std::move(settings)),
        source_(first.source),
        runs_unwatched_groups_(first.is_scheduled_to_watch) {}

  // Null if the launch needs the first build.
  const BuiltKernel* kernel_for(const Launch& launch);

 private:
  const BuiltKernel* prepare(const Launch& launch);

  const BuildSettings settings_;
  const std::shared_ptr<const ir::Module> source_;
  const bool runs_unwatched_groups_;
  std::mutex lock_;
  // These are made when they are first needed, as most kernels of a test suite never have a large launch.
  std::unique_ptr<BoundsProof> proof_;
  std::unique_ptr<BuiltKernel> proven_, unproven_;
  bool has_failed_ = false;
};

}  // namespace zemem::sim
