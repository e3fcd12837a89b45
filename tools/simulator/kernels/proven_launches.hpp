// Runs a large launch of a checked kernel without its checks, if it can be proved that none would fail.
#pragma once

#include "simulator/instrument/bounds_proof.hpp"
#include "simulator/kernels/build.hpp"
#include "simulator/kernels/pointer_origins.hpp"

namespace zemem::sim {

// Any thread may use it, without the simulator's lock.
class ProvenLaunches {
 public:
  // `source` is as in RewrittenKernel.
  ProvenLaunches(BuildSettings settings, SpirvWords source)
      : settings_(std::move(settings)), source_(std::move(source)) {}

  // False if the launch has not run, and so needs its checks. Throws OpenClError.
  bool try_to_run(const Launch& launch, LaunchData data);

 private:
  bool prepare(const Launch& launch);
  ir::Module source() const;

  const BuildSettings settings_;
  const SpirvWords source_;
  std::mutex lock_;
  // Both are made when they are first needed, as most kernels of a test suite never have a large launch.
  std::unique_ptr<BoundsProof> proof_;
  std::unique_ptr<EngineKernel> unchecked_;
  std::optional<GroupPlan> groups_;
  bool has_failed_ = false;
};

}  // namespace zemem::sim
