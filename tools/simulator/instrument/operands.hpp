// Which operands of an instruction are ids, and which are plain numbers.
#pragma once

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

// All operands of an instruction that is not listed here count as ids, as nearly all in SPIR-V are.
bool is_id_operand(const Instruction& instruction, std::size_t index);

// Whether it is a reduction or a scan, whose second operand says which.
bool has_group_operation(spv::Op opcode);

// Visits each id that it uses, with its type. `AnyInstruction` may be const.
template <typename AnyInstruction, typename Visit>
void for_each_use(AnyInstruction& instruction, Visit visit) {
  if (instruction.type != 0) visit(instruction.type);
  for (std::size_t index = 0; index < instruction.operands.size(); ++index) {
    if (is_id_operand(instruction, index)) visit(instruction.operands[index]);
  }
}

// Visits the head, the parameters and the code.
template <typename AnyFunction, typename Visit>
void for_each_instruction(AnyFunction& function, Visit visit) {
  visit(function.head);
  for (auto& parameter : function.parameters) visit(parameter);
  for (auto& block : function.blocks) {
    for (auto& instruction : block.body) visit(instruction);
  }
}

// Visits the label of each block that a block's last instruction can branch to.
template <typename AnyInstruction, typename Visit>
void for_each_target(AnyInstruction& last, Visit visit) {
  const bool has_selector =
      last.opcode == spv::OpBranchConditional || last.opcode == spv::OpSwitch || last.opcode == wide_switch;
  if (!has_selector && last.opcode != spv::OpBranch) return;
  for (std::size_t index = has_selector ? 1 : 0; index < last.operands.size(); ++index) {
    if (is_id_operand(last, index)) visit(last.operands[index]);
  }
}

using Replacements = std::unordered_map<Id, Id>;

// The id that stands in the end for this one, as a replacement may itself have been replaced.
Id replaced(const Replacements& replacements, Id id);
void replace_uses(Function& function, const Replacements& replacements);

}  // namespace zemem::sim::ir
