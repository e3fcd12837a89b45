// Rewrites the instructions that a CPU engine runs otherwise than a GPU, and that need no other work item.
#pragma once

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

// A sub-group's block reads and writes, and a group's asynchronous copies, become each work item's own loads
// and stores. The later passes then see them like any others.
void split_group_accesses(Module& module, Function& kernel, std::uint32_t sub_group_size);

// A CPU traps on a division by zero and on some misaligned vectors, where a GPU goes on.
void remove_traps(Module& module, Function& function);

}  // namespace zemem::sim::ir
