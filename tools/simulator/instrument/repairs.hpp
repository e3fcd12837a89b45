// Rewrites the instructions that a CPU engine runs otherwise than a GPU, and that need no other work item.
#pragma once

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

// A sub-group's block reads and writes, and a group's asynchronous copies, become each work item's own loads
// and stores. The later passes then see them like any others.
void split_group_accesses(Module& module, Function& kernel, std::uint32_t sub_group_size);

// A CPU traps on a division by zero and on some misaligned vectors, where a GPU goes on.
void remove_traps(Module& module, Function& function);

// PoCL gives each group its own copy of a local variable only if the variable's name starts with the kernel's
// and a dot. Otherwise all running groups share it. This gives the kernel such variables in place of the
// module's. Throws Unsupported if other code uses one too.
void name_local_variables(Module& module, Function& kernel, const std::string& kernel_name);

}  // namespace zemem::sim::ir
