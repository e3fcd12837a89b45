// Proves that all work items of a group reach the same barriers. An engine can run such a kernel itself. Any
// other kernel is scheduled, so that a divergent barrier is found and does no harm.
#pragma once

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

// False means only that there is no proof.
bool has_uniform_barriers(const Module& module, const Function& kernel);

}  // namespace zemem::sim::ir
