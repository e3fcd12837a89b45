#include "simulator/instrument/operands.hpp"

#include <spirv/unified1/OpenCL.std.h>

namespace zemem::sim::ir {
namespace {

bool ends_with_literal(std::uint32_t opencl_function) {
  using namespace OpenCLLIB;
  return opencl_function == Vloadn || opencl_function == Vload_halfn || opencl_function == Vloada_halfn ||
         opencl_function == Vstore_half_r || opencl_function == Vstore_halfn_r ||
         opencl_function == Vstorea_halfn_r;
}

bool is_id_of(std::uint32_t opcode, std::size_t index) {
  switch (opcode) {
    case spv::OpTypeInt:
    case spv::OpTypeFloat:
    case spv::OpTypeOpaque:
    case spv::OpTypePipe:
    case spv::OpConstant:
    case spv::OpSpecConstant:
    case spv::OpConstantSampler:
    case spv::OpAsmTargetINTEL:
      return false;
    case spv::OpTypeVector:
    case spv::OpTypeMatrix:
    case spv::OpTypeImage:
    case spv::OpTypeForwardPointer:
    case spv::OpLoad:
    case spv::OpCompositeExtract:
    case spv::OpGenericCastToPtrExplicit:
      return index < 1;
    case spv::OpStore:
    case spv::OpCopyMemory:
    case spv::OpVectorShuffle:
    case spv::OpCompositeInsert:
    case spv::OpSDot:
    case spv::OpUDot:
    case spv::OpSUDot:
    case spv::OpAsmINTEL:
      return index < 2;
    case spv::OpCopyMemorySized:
    case spv::OpBranchConditional:
    case spv::OpSDotAccSat:
    case spv::OpUDotAccSat:
    case spv::OpSUDotAccSat:
      return index < 3;
    case spv::OpTypePointer:
    case spv::OpVariable:
    case spv::OpFunction:
      return index > 0;
    case spv::OpImageRead:
    case spv::OpImageSampleExplicitLod:
      return index != 2;
    case spv::OpImageWrite:
      return index != 3;
    case spv::OpSwitch:
      return index == 0 || index % 2 == 1;
    case wide_switch:
      return index == 0 || index % 3 == 1;
    default:
      return index != 1 || !has_group_operation(static_cast<spv::Op>(opcode & spv::OpCodeMask));
  }
}

}  // namespace

bool has_group_operation(spv::Op opcode) {
  return (opcode >= spv::OpGroupIAdd && opcode <= spv::OpGroupSMax) ||
         (opcode >= spv::OpGroupNonUniformIAdd && opcode <= spv::OpGroupNonUniformLogicalXor) ||
         (opcode >= spv::OpGroupIMulKHR && opcode <= spv::OpGroupLogicalXorKHR) ||
         opcode == spv::OpGroupNonUniformBallotBitCount;
}

bool is_id_operand(const Instruction& instruction, std::size_t index) {
  if (instruction.opcode == spv::OpSpecConstantOp) return index > 0 && is_id_of(instruction[0], index - 1);
  if (instruction.opcode != spv::OpExtInst) return is_id_of(instruction.opcode, index);
  return index != 1 && (index + 1 < instruction.operands.size() || !ends_with_literal(instruction[1]));
}

Id replaced(const Replacements& replacements, Id id) {
  for (std::size_t steps = 0; steps <= replacements.size(); ++steps) {
    const auto found = replacements.find(id);
    if (found == replacements.end()) return id;
    id = found->second;
  }
  malformed("a value is defined by itself");
}

void replace_uses(Function& function, const Replacements& replacements) {
  if (replacements.empty()) return;
  for_each_instruction(function, [&](Instruction& instruction) {
    for_each_use(instruction, [&](Id& id) { id = replaced(replacements, id); });
  });
}

}  // namespace zemem::sim::ir
