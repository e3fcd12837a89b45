// Finds what a kernel needs that only a GPU has, so that it is refused with a reason and never runs wrongly.
#pragma once

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

// Throws Unsupported.
void refuse_unsupported(const Module& module, const EntryPoint& kernel);

}  // namespace zemem::sim::ir
