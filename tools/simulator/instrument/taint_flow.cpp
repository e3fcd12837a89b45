#include "simulator/instrument/taint_flow.hpp"

#include <spirv/unified1/OpenCL.std.h>

#include <algorithm>

#include "simulator/instrument/accesses.hpp"
#include "simulator/instrument/group_steps.hpp"

namespace zemem::sim::ir {
namespace {

using Kind = TaintRule::Kind;

bool is_between(spv::Op opcode, spv::Op first, spv::Op last) { return opcode >= first && opcode <= last; }

bool is_scalar(const Module& module, Id type) {
  const spv::Op kind = module.global(type).opcode;
  return kind == spv::OpTypeInt || kind == spv::OpTypeBool;
}

TaintRule rule_of_library_call(const Definitions& definitions, const Instruction& in) {
  using namespace OpenCLLIB;
  // The others access memory, or pick among their arguments.
  const bool is_function = in[1] < Vloadn || (in[1] >= UAbs && in[1] <= UMad_hi);
  if (!is_function || !accesses_of(definitions, in).empty()) return {};
  return {Kind::computes, {in.operands.begin() + 2, in.operands.end()}};
}

TaintRule rule_of_group_step(const Instruction& in) {
  if (in.opcode == spv::OpSubgroupShuffleDownINTEL || in.opcode == spv::OpSubgroupShuffleUpINTEL)
    return {Kind::shuffles, {in[0], in[1]}};
  if (is_intel_shuffle(in.opcode)) return {Kind::shuffles, {in[0]}};
  if (in.opcode == spv::OpGroupBroadcast || in.opcode == spv::OpGroupNonUniformBroadcast ||
      is_between(in.opcode, spv::OpGroupNonUniformShuffle, spv::OpGroupNonUniformShuffleDown))
    return {Kind::shuffles, {in[1]}};
  const bool includes_own = has_group_operation(in.opcode) && in[1] == spv::GroupOperationInclusiveScan;
  return includes_own ? TaintRule{Kind::computes, {in[2]}} : TaintRule{};
}

}  // namespace

TaintRule taint_rule_of(const Definitions& definitions, const Instruction& in) {
  const Module& module = definitions.module;
  // The bounds pass looks up each pointer that is loaded, also one that the kernel then drops.
  if (in.is_instrumentation && in.opcode == spv::OpConvertPtrToU) return {};
  switch (in.opcode) {
    case spv::OpPhi: {
      TaintRule rule{Kind::copies};
      for (std::size_t at = 0; at < in.operands.size(); at += 2) rule.inputs.push_back(in[at]);
      return rule;
    }
    case spv::OpSelect:
      if (!is_scalar(module, definitions.type_of(in[0]))) return {};
      return {Kind::copies, {in[0], in[1], in[2]}};
    case spv::OpCopyObject:
    case spv::OpBitcast:
    case spv::OpCompositeExtract:
    case spv::OpUConvert:
    case spv::OpPtrCastToGeneric:
    case spv::OpGenericCastToPtr:
    case spv::OpConvertUToPtr:
    case spv::OpConvertPtrToU:
    case spv::OpShiftRightLogical:
    case spv::OpExpectKHR:
      return {Kind::copies, {in[0]}};
    case spv::OpBitwiseAnd:
      if (module.number(in[1]).value_or(0) != 0) return {Kind::copies, {in[0]}};
      [[fallthrough]];
    case spv::OpLogicalAnd:
    case spv::OpIMul:
      return {is_scalar(module, in.type) ? Kind::masks : Kind::merges, {in[0], in[1]}};
    case spv::OpLogicalOr:
      return {is_scalar(module, in.type) ? Kind::saturates : Kind::merges, {in[0], in[1]}};
    case spv::OpBitwiseOr:
      return {Kind::merges, {in[0], in[1]}};
    case spv::OpExtInst:
      return rule_of_library_call(definitions, in);
    default:
      if (is_group_step(in.opcode)) return rule_of_group_step(in);
      const bool computes = is_between(in.opcode, spv::OpAccessChain, spv::OpPtrAccessChain) ||
                            in.opcode == spv::OpInBoundsPtrAccessChain ||
                            is_between(in.opcode, spv::OpConvertFToU, spv::OpSatConvertUToS) ||
                            is_between(in.opcode, spv::OpSNegate, spv::OpDot) ||
                            is_between(in.opcode, spv::OpAny, spv::OpNot) || in.opcode == spv::OpBitCount;
      return computes ? TaintRule{Kind::computes, in.operands} : TaintRule{};
  }
}

Words deciding_operands_of(const Definitions& definitions, const Instruction& in) {
  if (in.opcode == spv::OpBranchConditional || in.opcode == spv::OpSwitch || in.opcode == wide_switch)
    return {in[0]};
  if (in.is_instrumentation) return {};
  if (has_group_operation(in.opcode)) return in[1] == spv::GroupOperationReduce ? Words{in[2]} : Words{};
  if (in.opcode == spv::OpGroupAll || in.opcode == spv::OpGroupAny) return {in[1]};
  Words operands;
  for (const MemoryAccess& access : accesses_of(definitions, in)) {
    operands.push_back(access.pointer);
    // After the pointer, an atomic has its scope and its memory order.
    if (access.is_atomic && in.operands.size() > 3)
      operands.insert(operands.end(), in.operands.begin() + 3, in.operands.end());
  }
  return operands;
}

Id stored_value_of(const Definitions& definitions, const Instruction& in) {
  if (in.is_instrumentation) return 0;
  if (in.opcode == spv::OpStore) {
    // The first write to a bit-field masks what was there, and stores the rest back.
    const Instruction* value = definitions.find(in[1]);
    const bool is_masked =
        value != nullptr && value->opcode == spv::OpBitwiseAnd && definitions.module.number((*value)[1]);
    return is_masked ? 0 : in[1];
  }
  const std::vector<MemoryAccess> accesses = accesses_of(definitions, in);
  const bool is_vstore = in.opcode == spv::OpExtInst && !accesses.empty() && accesses[0].index != 0 &&
                         accesses[0].kind == guards::Access::write;
  return is_vstore ? in[2] : 0;
}

std::unordered_set<Id> loads_that_may_be_dropped(const Definitions& definitions, const Function& kernel,
                                                 const Words& loads) {
  if (loads.empty()) return {};
  // The values that something surely uses, found backwards from the instructions that do more than compute.
  std::unordered_set<Id> used;
  Words pending;
  const auto is_pure = [&](const Instruction& in) {
    const Kind kind = taint_rule_of(definitions, in).kind;
    return kind != Kind::none && !is_group_step(in.opcode);
  };
  const auto add_operands = [&](const Instruction& in) {
    for_each_use(in, [&](Id id) { pending.push_back(id); });
  };
  for_each_instruction(kernel, [&](const Instruction& in) {
    if (!is_pure(in) && !in.is_instrumentation) add_operands(in);
  });
  while (!pending.empty()) {
    const Instruction* value = definitions.find(pending.back());
    pending.pop_back();
    if (value == nullptr || !used.insert(value->result).second || !is_pure(*value)) continue;
    if (value->opcode == spv::OpSelect) {
      pending.push_back((*value)[0]);
    } else if (value->opcode != spv::OpLogicalAnd && value->opcode != spv::OpLogicalOr) {
      add_operands(*value);
    }
  }
  std::unordered_set<Id> dropped(loads.begin(), loads.end());
  std::erase_if(dropped, [&](Id load) { return used.contains(load); });
  return dropped;
}

TaintFlow::TaintFlow(const Definitions& definitions, const Function& kernel, std::unordered_set<Id> sources) {
  std::unordered_map<Id, TaintRule> rules;
  std::unordered_multimap<Id, Id> users;
  Words pending;
  for_each_instruction(kernel, [&](const Instruction& in) {
    std::ranges::copy(deciding_operands_of(definitions, in), std::back_inserter(pending));
    pending.push_back(stored_value_of(definitions, in));
    TaintRule rule = taint_rule_of(definitions, in);
    for (const Id input : rule.inputs) users.emplace(input, in.result);
    if (rule.kind != Kind::none) rules[in.result] = std::move(rule);
  });
  const auto spread = [&](std::unordered_set<Id>& values) {
    for (Words fresh(values.begin(), values.end()); !fresh.empty();) {
      const auto [first, end] = users.equal_range(fresh.back());
      fresh.pop_back();
      for (auto user = first; user != end; ++user) {
        if (values.insert(user->second).second) fresh.push_back(user->second);
      }
    }
  };
  std::unordered_set<Id>& tainted = sources;
  spread(tainted);
  for (const auto& [value, rule] : rules) {
    const bool is_chosen_by_taint =
        definitions[value].opcode == spv::OpSelect && tainted.contains(rule.inputs[0]);
    if (is_chosen_by_taint || (rule.kind > Kind::shuffles && tainted.contains(value)))
      computed_.insert(value);
  }
  spread(computed_);
  while (!pending.empty()) {
    const Id value = pending.back();
    pending.pop_back();
    if (tainted.contains(value) && needed_.insert(value).second && rules.contains(value))
      std::ranges::copy(rules.at(value).inputs, std::back_inserter(pending));
  }
}

}  // namespace zemem::sim::ir
