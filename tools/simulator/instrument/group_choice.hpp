// Lets the simulator choose among the groups of a launch: which are watched, and which run at all.
#pragma once

#include "simulator/instrument/shadow_plan.hpp"

namespace zemem::sim::ir {

// What the passes that check local memory share.
struct LocalWatch {
  Id is_watched = 0;  // a truth value of the kernel; 0 if no group is watched
  bool pointers_escape = false;
};

// Makes each work item ask whether its group is watched, and if so tell where the local objects are. The
// kernel must be scheduled afterwards. Gives LocalWatch::is_watched.
Id add_local_watch(Module& module, Function& kernel, ShadowPlan& plan);

// For a kernel that is not scheduled: ends at once the groups that are outside LaunchData::running_groups.
void skip_other_groups(Module& module, Function& kernel);

}  // namespace zemem::sim::ir
