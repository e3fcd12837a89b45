// Decides which work items of a group run next, for a kernel that was rewritten as in
// instrument/schedule.hpp. The kernel calls this on the engine's threads, each of which runs one group at a
// time.
#pragma once

#include "simulator/instrument/group_steps.hpp"

namespace zemem::sim {

// Fills in the parts of `launch` that are for scheduling. The plan must outlive the launch.
void schedule_groups(LaunchData& launch, const GroupPlan& plan);

// Whether it is in the frames of the group that this thread runs, and so private memory.
bool is_in_own_frames(Address address);

}  // namespace zemem::sim
