#include "simulator/instrument/unsupported.hpp"

#include <algorithm>
#include <array>

#include "simulator/instrument/link.hpp"
#include "simulator/instrument/operands.hpp"

namespace zemem::sim::ir {
namespace {

constexpr const char* esimd = "it is written in ESIMD, which only Intel's GPUs run";

struct Opcodes {
  std::uint32_t first, last;
  const char* reason;
};

// The numbers are those of extensions that are newer than the header.
constexpr std::array<Opcodes, 11> refused_opcodes{{
    {spv::OpTypeImage, spv::OpTypeSampledImage, "images and samplers are not supported"},
    {spv::OpTypeDeviceEvent, spv::OpTypePipe, "it uses pipes, or launches kernels itself"},
    {spv::OpAsmTargetINTEL, spv::OpAsmCallINTEL, "it has inline assembly for a GPU"},
    {spv::OpGroupNonUniformQuadBroadcast, spv::OpGroupNonUniformQuadSwap,
     "it uses a shader's sub-group instructions"},
    {spv::OpSubgroupBallotKHR, spv::OpSubgroupFirstInvocationKHR,
     "it uses a shader's sub-group instructions"},
    {4417, 4420, "it uses untyped pointers (SPV_KHR_untyped_pointers)"},
    {4456, 4460, "it uses a GPU's matrix unit"},  // SPV_KHR_cooperative_matrix
    {6119, 6122, "it uses a GPU's matrix unit"},  // SPV_INTEL_joint_matrix
    {6184, 6184, "it uses a GPU's matrix unit"},
    {6231, 6235, "it uses a GPU's two-dimensional block accesses"},
    {6237, 6237, "it uses a GPU's matrix unit"},
}};

void refuse_opcode(const Instruction& instruction) {
  for (const Opcodes& refused : refused_opcodes) {
    if (instruction.opcode >= refused.first && instruction.opcode <= refused.last)
      throw Unsupported(refused.reason);
  }
}

// The engine may have such a function, but its sub-groups are not the kernel's.
void refuse_import(const std::string& name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  if (name.starts_with("llvm.genx.") || has("__esimd")) throw Unsupported(esimd);
  if (has("__builtin_IB_") || has("sub_group_") || has("work_group_") || has("__spirv_BuiltIn") ||
      has("Subgroup") || has("__spirv_Group"))
    throw Unsupported("it calls " + name + ", which only Intel's compiler for GPUs has");
}

}  // namespace

void refuse_unsupported(const Module& module, const EntryPoint& kernel) {
  const auto reachable = reachable_from(module, {kernel.function});
  for (const auto& [id, function] : module.functions) {
    if (reachable.contains(id) &&
        function.head.decoration(spv::DecorationVectorComputeFunctionINTEL) != nullptr)
      throw Unsupported(esimd);
  }
  for (const Instruction& global : module.globals()) {
    if (reachable.contains(global.result)) refuse_opcode(global);
  }
  for (const auto& [id, function] : module.functions) {
    if (!reachable.contains(id)) continue;
    if (function.blocks.empty()) refuse_import(function.head.linkage_name());
    for_each_instruction(function, refuse_opcode);
  }
}

}  // namespace zemem::sim::ir
