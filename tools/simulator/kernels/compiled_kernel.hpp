// A kernel that was rewritten and built, as the simulator's commands run it.
#pragma once

#include "simulator/kernels/build.hpp"

namespace zemem::sim {

// Throws OpenClError.
std::shared_ptr<const KernelCode> make_compiled_kernel(const BuildSettings& settings,
                                                       const std::shared_ptr<const EngineProgram>& program,
                                                       const KernelSignature& signature,
                                                       RewrittenKernel rewritten);

}  // namespace zemem::sim
