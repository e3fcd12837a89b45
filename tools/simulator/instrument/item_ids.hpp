// The built-in variables that tell a work item where it is.
#pragma once

#include "simulator/instrument/builder.hpp"

namespace zemem::sim::ir {

std::optional<spv::BuiltIn> built_in_of(const Instruction* variable);
// Loads the whole variable, which the module gets if it lacks it.
Id load_built_in(Builder& code, spv::BuiltIn kind);

// The linear number of the work item's group, and how many groups the launch has.
struct GroupPlace {
  Id number, count;
};
GroupPlace group_place(Builder& code);

struct GroupShape {
  std::uint32_t sub_group_size = 0;
  // The engine runs a whole group as one work item. See schedule.hpp.
  bool is_scheduled = false;
};

// Computes the other ids from the few that every engine gets right. As on a GPU, a sub-group is then a run of
// work items in the order of their linear ids. Afterwards built-in variables are only loaded whole.
void lower_item_ids(Module& module, Function& function, GroupShape shape);

}  // namespace zemem::sim::ir
