#include "simulator/instrument/pointers.hpp"

#include <algorithm>

#include "simulator/instrument/accesses.hpp"

namespace zemem::sim::ir {
namespace {

constexpr std::size_t most_roots = 32;

bool is_pointer_cast(spv::Op opcode) {
  return opcode == spv::OpBitcast || opcode == spv::OpCopyObject || opcode == spv::OpPtrCastToGeneric ||
         opcode == spv::OpGenericCastToPtr || opcode == spv::OpGenericCastToPtrExplicit ||
         opcode == spv::OpPtrCastToCrossWorkgroupINTEL || opcode == spv::OpCrossWorkgroupCastToPtrINTEL;
}

bool is_comparison(spv::Op opcode) { return opcode >= spv::OpPtrEqual && opcode <= spv::OpPtrDiff; }

}  // namespace

std::optional<PointerStep> step_of(const Definitions& definitions, const Instruction& pointer) {
  const Module& module = definitions.module;
  const bool steps_over_elements =
      pointer.opcode == spv::OpPtrAccessChain || pointer.opcode == spv::OpInBoundsPtrAccessChain;
  const bool is_chain = steps_over_elements || pointer.opcode == spv::OpAccessChain ||
                        pointer.opcode == spv::OpInBoundsAccessChain;
  if ((!is_chain && !is_pointer_cast(pointer.opcode)) || !module.is_pointer(pointer.type))
    return std::nullopt;
  const Instruction* base = definitions.find(pointer[0]);
  if (base == nullptr || !module.is_pointer(base->type)) return std::nullopt;

  PointerStep step{base->result};
  Id type = module.pointee(base->type);
  for (std::size_t at = 1; is_chain && at < pointer.operands.size(); ++at) {
    const std::optional<std::int64_t> index = module.number(pointer[at]);
    if (at > 1 || !steps_over_elements) {
      const Instruction& whole = module.global(type);
      if (whole.opcode == spv::OpTypeStruct) {
        const auto member = static_cast<std::size_t>(index.value_or(-1));
        step.constant += module.layout(type).member_offsets.at(member);
        type = whole[member];
        continue;
      }
      type = whole[0];
    }
    const Bytes stride = module.layout(type).size;
    if (stride == 0 && index != 0) return std::nullopt;
    if (index) {
      step.constant += static_cast<std::uint64_t>(*index) * stride;
    } else {
      step.terms.push_back({pointer[at], stride});
    }
  }
  return step;
}

PointerStep fixed_part_of(const Definitions& definitions, Id pointer) {
  constexpr int most_steps = 256;
  PointerStep whole{pointer};
  for (int count = 0; count < most_steps; ++count) {
    const std::optional<PointerStep> step = step_of(definitions, definitions[whole.base]);
    if (!step || !step->terms.empty()) break;
    whole = {step->base, whole.constant + step->constant};
  }
  return whole;
}

PointerRoots::PointerRoots(const Definitions& definitions, const Function& function)
    : definitions_(definitions) {
  std::vector<std::pair<Id, std::vector<Id>>> computed;
  for_each_instruction(function, [&](const Instruction& instruction) {
    std::vector<Id> sources = sources_of(instruction);
    if (sources.empty()) return;
    roots_[instruction.result];
    computed.emplace_back(instruction.result, std::move(sources));
  });
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (const auto& [pointer, sources] : computed) {
      std::set<Id> all;
      for (const Id source : sources) std::ranges::copy(of(source), std::inserter(all, all.end()));
      if (all.size() > most_roots || all.contains(any)) all = {any};
      if (std::ranges::equal(all, roots_[pointer])) continue;
      roots_[pointer].assign(all.begin(), all.end());
      has_grown = true;
    }
  }
  for_each_instruction(function, [&](const Instruction& instruction) { note_uses(instruction); });
}

std::vector<Id> PointerRoots::of(Id pointer) const {
  const auto found = roots_.find(pointer);
  return found != roots_.end() ? found->second : std::vector{pointer};
}

std::vector<Id> PointerRoots::sources_of(const Instruction& instruction) const {
  if (!definitions_.module.is_pointer(instruction.type)) return {};
  if (const std::optional<PointerStep> step = step_of(definitions_, instruction)) return {step->base};
  if (instruction.opcode == spv::OpSelect) return {instruction[1], instruction[2]};
  std::vector<Id> sources;
  for (std::size_t at = 0; instruction.opcode == spv::OpPhi && at < instruction.operands.size(); at += 2)
    sources.push_back(instruction[at]);
  return sources;
}

void PointerRoots::note_uses(const Instruction& instruction) {
  if (roots_.contains(instruction.result) || is_comparison(instruction.opcode)) return;
  const std::vector<MemoryAccess> accesses = accesses_of(definitions_, instruction);
  for (std::size_t at = 0; at < instruction.operands.size(); ++at) {
    const Instruction* operand =
        is_id_operand(instruction, at) ? definitions_.find(instruction[at]) : nullptr;
    if (operand == nullptr || !definitions_.module.is_pointer(operand->type)) continue;
    const auto access = std::ranges::find(accesses, at, &MemoryAccess::operand);
    if (access != accesses.end() && access->kind == guards::Access::read) continue;
    for (const Id root : of(operand->result)) (access != accesses.end() ? written_ : escaped_).insert(root);
  }
}

}  // namespace zemem::sim::ir
