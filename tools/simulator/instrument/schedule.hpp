// Takes sub-groups and groups out of the engine's hands, because the engines get them wrong in many ways.
//
// The kernel becomes a state machine that runs a whole group as one of the engine's work items. Each of the
// group's items has a frame. It runs until its next group step, leaves its operands in the frame's mailbox,
// and pauses. The simulator's scheduler then computes the results, and says which items go on.
#pragma once

#include "simulator/instrument/group_steps.hpp"

namespace zemem::sim::ir {

// This comes after lower_item_ids.
GroupPlan make_scheduled(Module& module, Function& kernel, std::uint32_t sub_group_size);

}  // namespace zemem::sim::ir
