// Rewrites some of a module's kernels, has the engine build them, and loads the result.
#pragma once

#include "simulator/instrument/pipeline.hpp"
#include "simulator/kernels/engine_kernel.hpp"

namespace zemem::sim {

struct Build {
  std::shared_ptr<const EngineProgram> program;  // null if all its kernels are refused
  std::map<std::string, RewrittenKernel> kernels;
  std::string log;
};

struct BuildSettings {
  Engine& engine;
  std::string options;  // the engine's
};

// With the checks of `options`, or not at all. Throws BuildFailure.
Build build_exactly(const BuildSettings& settings, const ir::Module& module,
                    const std::vector<ir::EntryPoint>& entries, std::span<const ir::Symbol> symbols,
                    RewriteOptions options);

// If the engine cannot build the checks, the kernels get none, and say so. Throws BuildFailure.
Build build_kernels(const BuildSettings& settings, const ir::Module& module,
                    const std::vector<ir::EntryPoint>& entries, std::span<const ir::Symbol> symbols,
                    guards::KernelChecks checks);

}  // namespace zemem::sim
