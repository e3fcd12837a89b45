// What each vote, shuffle, reduction and scan gives its work items.
#pragma once

#include "simulator/instrument/group_steps.hpp"

namespace zemem::sim {

// `items` are those of a sub-group or group, in the order of their ids, with null for one that takes no part.
// Puts each one's result into its mailbox. The value of a work item that is missing counts as zero.
void run_group_step(const GroupPlan& plan, const GroupStep& step, std::span<WorkItem* const> items,
                    const std::array<std::uint64_t, 3>& group_size);

}  // namespace zemem::sim
