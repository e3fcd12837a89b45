// On a GPU the work items of a sub-group run each instruction together. A kernel may rely on that, and pass
// data through local memory with no barrier. A CPU engine runs them one after the other, or a few at a time.
#pragma once

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

// Whether a work item may write shared memory that another accesses with no barrier between the two. Shared
// memory is local memory, and global memory that is accessed as volatile.
bool may_rely_on_lock_step(Module& module, const Function& kernel);

// Puts a sub-group barrier between each two such accesses. A sub-group that pauses at those, with the work
// items that are furthest behind going first, computes as it would in lock step.
void keep_lock_step(Module& module, Function& kernel);

}  // namespace zemem::sim::ir
