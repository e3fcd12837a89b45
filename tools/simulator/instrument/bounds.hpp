// Makes a kernel check each of its accesses against the object that the pointer was made for.
//
// An access that is out of bounds is skipped, and a load then gives 0. The work item only notes its first bad
// read, its first bad write and its first misaligned access, and tells the simulator when it ends. A call in
// each check would keep the engine from vectorising the kernel.
#pragma once

#include "simulator/instrument/bounds_plan.hpp"

namespace zemem::sim::ir {

// With `order` the kernel also marks its footprint. Without `bounds` its accesses must be proved to be in
// bounds, and the pass only finds their objects.
BoundsPlan check_bounds(Module& module, Function& kernel, guards::KernelChecks checks);

}  // namespace zemem::sim::ir
