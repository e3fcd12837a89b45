#include "simulator/instrument/builder.hpp"

#include "simulator/instrument/control_flow.hpp"

namespace zemem::sim::ir {

Definitions::Definitions(const Module& owner, const Function& function) : module(owner) {
  for_each_instruction(function, [&](const Instruction& instruction) {
    if (instruction.result != 0) own_[instruction.result] = &instruction;
  });
}

const Instruction* Definitions::find(Id id) const {
  const auto found = own_.find(id);
  return found != own_.end() ? found->second : module.find_global(id);
}

const Instruction& Definitions::operator[](Id id) const {
  const Instruction* found = find(id);
  return found != nullptr ? *found : module.global(id);
}

Builder::Builder(Module& owner, Function& function, Adds adds)
    : module(owner), old(owner, function), word_type(owner.int_type(64)), function_(function), adds_(adds) {}

void Builder::rewrite(FunctionRef<void()> first, FunctionRef<void(const Instruction&)> visit) {
  // An old block may become several. A phi must then name the last of them.
  Replacements last_parts;
  std::vector<std::size_t> first_parts;
  for (const Block& block : function_.blocks) {
    first_parts.push_back(blocks_.size());
    start_block(block.label);
    if (blocks_.size() == 1) first();
    for (const Instruction& instruction : block.body) {
      line = instruction.line;
      visit(instruction);
    }
    last_parts[block.label] = label();
  }
  for (const std::size_t index : first_parts) {
    for (auto phi = blocks_[index].body.begin(); phi->opcode == spv::OpPhi; ++phi) {
      for (std::size_t at = 1; at < phi->operands.size(); at += 2) phi->operands[at] = last_parts[(*phi)[at]];
    }
  }
  finish();
}

void Builder::finish() {
  std::vector<Instruction>& entry = blocks_.front().body;
  entry.insert(entry.begin(), variables_.begin(), variables_.end());
  function_.blocks = std::move(blocks_);
  replace_uses(function_, replacements_);
  sort_blocks(module, function_);
}

void Builder::start_block(Id label) { blocks_.push_back({label}); }

Id Builder::keep(Instruction instruction) {
  const Id result = instruction.result;
  if (result != 0) types_[result] = instruction.type;
  // SPIR-V wants all variables at the start of the first block.
  (instruction.opcode == spv::OpVariable ? variables_ : blocks_.back().body)
      .push_back(std::move(instruction));
  return result;
}

Id Builder::add(spv::Op opcode, Id type, Words operands) {
  return keep({opcode, type, type != 0 ? module.new_id() : 0, std::move(operands), line, nullptr,
               adds_ == Adds::instrumentation});
}

Id Builder::add_variable(Id type) {
  return add(spv::OpVariable, module.pointer_type(spv::StorageClassFunction, type),
             {spv::StorageClassFunction});
}

Id Builder::type_of(Id value) const {
  const auto found = types_.find(value);
  return found != types_.end() ? found->second : old.type_of(value);
}

Id Builder::branch(Id condition, FunctionRef<Id()> then, FunctionRef<Id()> otherwise) {
  const Id then_label = module.new_id(), otherwise_label = module.new_id(), end = module.new_id();
  add(spv::OpBranchConditional, 0, {condition, then_label, otherwise_label});
  Words values;
  for (const auto& [start, code] : {std::pair(then_label, then), std::pair(otherwise_label, otherwise)}) {
    start_block(start);
    values.push_back(code());
    values.push_back(label());
    add(spv::OpBranch, 0, {end});
  }
  start_block(end);
  return values[0] != 0 ? add(spv::OpPhi, type_of(values[0]), values) : 0;
}

void Builder::when(Id condition, FunctionRef<void()> then) {
  const Id then_label = module.new_id(), end = module.new_id();
  add(spv::OpBranchConditional, 0, {condition, then_label, end});
  start_block(then_label);
  then();
  add(spv::OpBranch, 0, {end});
  start_block(end);
}

Id Builder::compare(spv::Op opcode, Id left, Id right) {
  return add(opcode, module.shaped_like(type_of(left), module.bool_type()), {left, right});
}

Id Builder::select(Id condition, Id if_true, Id if_false) {
  return add(spv::OpSelect, type_of(if_true), {condition, if_true, if_false});
}

Id Builder::convert(Id value, Id type, spv::Op opcode) {
  return type_of(value) == type ? value : add(opcode, type, {value});
}

Id Builder::at(Id pointer, Bytes offset, Id type) {
  const spv::StorageClass storage = module.storage(type_of(pointer));
  if (offset != 0) {
    const Id bytes = module.pointer_type(storage, module.int_type(8));
    const Id start = convert(pointer, bytes, spv::OpBitcast);
    pointer = add(spv::OpInBoundsPtrAccessChain, bytes, {start, word(offset)});
  }
  return convert(pointer, module.pointer_type(storage, type), spv::OpBitcast);
}

void add_barrier(Builder& code, Id scope) {
  const std::uint32_t all_memory = spv::MemorySemanticsAcquireReleaseMask |
                                   spv::MemorySemanticsWorkgroupMemoryMask |
                                   spv::MemorySemanticsCrossWorkgroupMemoryMask;
  code.add(spv::OpControlBarrier, 0,
           {scope, scope, code.module.constant(code.module.int_type(32), all_memory)});
}

Id add_parameter(Module& module, Function& function, Id type) {
  Words signature = module.global(function.head[1]).operands;
  signature.push_back(type);
  function.head.operands[1] = module.declare(spv::OpTypeFunction, 0, signature);
  return function.parameters.emplace_back(Instruction{spv::OpFunctionParameter, type, module.new_id()})
      .result;
}

}  // namespace zemem::sim::ir
