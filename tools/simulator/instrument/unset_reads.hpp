// Makes a kernel find its reads of device and local memory that nothing has written.
//
// A read alone is no finding, because an optimiser may load early what the code then does not use. The value
// gets a taint, as in MemorySanitizer, and the read is reported if that reaches a branch, an address or
// global memory. The work item notes the first such taint, and tells the simulator when it ends.
#pragma once

#include "simulator/instrument/shadow_access.hpp"

namespace zemem::sim::ir {

// This comes after the bounds pass, so that a stray access touches no shadow.
void check_unset_reads(Module& module, Function& kernel, const ArgumentObjects& objects, LocalWatch watch,
                       ShadowPlan& plan);

}  // namespace zemem::sim::ir
