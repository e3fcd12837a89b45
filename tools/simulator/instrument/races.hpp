// Makes the watched groups tell the simulator of each access to local memory, together with the number of
// barriers that the work item has passed. kernels/local_races finds the races among them.
#pragma once

#include "simulator/instrument/group_choice.hpp"

namespace zemem::sim::ir {

void check_races(Module& module, Function& kernel, LocalWatch watch, ShadowPlan& plan);

}  // namespace zemem::sim::ir
