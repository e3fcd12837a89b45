// Gives a large launch of a checked kernel a build without the checks, if it can be proved that none would
// fail.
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
class ProvenLaunches {
 public:
  // `source` is as in RewrittenKernel.
  ProvenLaunches(BuildSettings settings, std::shared_ptr<const ir::Module> source)
      : settings_(std::move(settings)), source_(std::move(source)) {}

  // Null if the launch needs its checks.
  const BuiltKernel* kernel_for(const Launch& launch);

 private:
  bool prepare(const Launch& launch);

  const BuildSettings settings_;
  const std::shared_ptr<const ir::Module> source_;
  std::mutex lock_;
  // Both are made when they are first needed, as most kernels of a test suite never have a large launch.
  std::unique_ptr<BoundsProof> proof_;
  std::unique_ptr<BuiltKernel> unchecked_;
  bool has_failed_ = false;
};

}  // namespace zemem::sim
