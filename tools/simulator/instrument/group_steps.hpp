// The instructions that work items run together: barriers, votes, shuffles, reductions and scans.
#pragma once

#include "simulator/instrument/launch_data.hpp"
#include "simulator/instrument/module.hpp"

namespace zemem::sim {

// A place at which work items pause, for the simulator to do what the instruction asks.
struct GroupStep {
  spv::Op opcode = spv::OpControlBarrier;
  bool is_for_whole_group = false;  // and not for a sub-group
  spv::GroupOperation operation = spv::GroupOperationReduce;
  // Of the value. A truth value is a byte, and arithmetic on halves is done with floats.
  bool is_float = false;
  std::uint32_t component_size = 0;
  std::uint32_t components = 0;
  // Of the work items that are paused in a sub-group, those at the step with the lowest rank go on first.
  std::size_t rank = 0;
  ir::Line line;
};

struct GroupPlan {
  std::uint32_t sub_group_size = 0;
  std::vector<GroupStep> steps;  // the first one stands for the kernel's start
  Bytes value_size = 0;
  Bytes frame_size = 0;

  Bytes offset_of(MailboxSlot slot) const { return sizeof(WorkItem) + static_cast<Bytes>(slot) * value_size; }
};

inline bool is_intel_shuffle(spv::Op opcode) {
  return opcode >= spv::OpSubgroupShuffleINTEL && opcode <= spv::OpSubgroupShuffleXorINTEL;
}

inline bool is_group_step(spv::Op opcode) {
  return opcode == spv::OpControlBarrier || (opcode >= spv::OpGroupAll && opcode <= spv::OpGroupSMax) ||
         (opcode >= spv::OpGroupNonUniformElect && opcode <= spv::OpGroupNonUniformLogicalXor) ||
         (opcode >= spv::OpGroupIMulKHR && opcode <= spv::OpGroupLogicalXorKHR) ||
         opcode == spv::OpGroupNonUniformRotateKHR || is_intel_shuffle(opcode);
}

// For a group step: whether the whole group takes it, and not a sub-group.
inline bool is_for_whole_group(const ir::Module& module, const ir::Instruction& step) {
  return !is_intel_shuffle(step.opcode) && module.number(step[0]) != spv::ScopeSubgroup;
}

}  // namespace zemem::sim
