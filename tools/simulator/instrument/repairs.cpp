#include "simulator/instrument/repairs.hpp"

#include <algorithm>

#include "simulator/instrument/accesses.hpp"
#include "simulator/instrument/item_ids.hpp"
#include "simulator/instrument/link.hpp"
#include "simulator/instrument/operands.hpp"

namespace zemem::sim::ir {
namespace {

constexpr std::uint32_t block_prefetch = 6221;  // OpSubgroupBlockPrefetchINTEL

Id element_at(Builder& code, Id pointer, Id index) {
  return code.add(spv::OpPtrAccessChain, code.type_of(pointer), {pointer, index});
}

Id built_in_word(Builder& code, spv::BuiltIn kind) {
  return code.convert(load_built_in(code, kind), code.word_type);
}

// Component k of a work item's value lies k whole sub-groups after its first.
void split_block_access(Builder& code, const Instruction& in, std::uint32_t sub_group_size) {
  const bool is_read = in.opcode == spv::OpSubgroupBlockReadINTEL;
  const Id type = is_read ? in.type : code.type_of(in[1]);
  const Id scalar = code.module.component_type(type);
  const Id start = code.at(in[0], 0, scalar);
  const Id first = element_at(code, start, built_in_word(code, spv::BuiltInSubgroupLocalInvocationId));
  Id value = is_read ? code.module.zero(type) : in[1];
  for (std::uint32_t index = 0; index < code.module.component_count(type); ++index) {
    const Id pointer = element_at(code, first, code.word(std::uint64_t{index} * sub_group_size));
    if (!is_read) {
      code.store(pointer, type == scalar ? value : code.add(spv::OpCompositeExtract, scalar, {value, index}));
    } else if (type == scalar) {
      value = code.load(pointer);
    } else {
      value = code.add(spv::OpCompositeInsert, type, {code.load(pointer), value, index});
    }
  }
  if (is_read) code.replace(in.result, value);
}

// Of n work items, each copies every nth element. The stride is for the side in global memory.
void split_async_copy(Builder& code, const Instruction& in) {
  Module& module = code.module;
  const bool is_of_sub_group = module.number(in[0]) == spv::ScopeSubgroup;
  const Id to = in[1], from = in[2];
  const Id count = code.convert(in[3], code.word_type), stride = code.convert(in[4], code.word_type);
  Id items = is_of_sub_group ? built_in_word(code, spv::BuiltInSubgroupSize) : code.word(1);
  for (std::uint32_t axis = 0; !is_of_sub_group && axis < 3; ++axis) {
    const Id sizes = load_built_in(code, spv::BuiltInWorkgroupSize);
    items =
        code.compute(spv::OpIMul, items, code.add(spv::OpCompositeExtract, code.word_type, {sizes, axis}));
  }
  const Id counter = code.add_variable(code.word_type);
  code.store(counter, built_in_word(code, is_of_sub_group ? spv::BuiltInSubgroupLocalInvocationId
                                                          : spv::BuiltInLocalInvocationIndex));
  const Id test = module.new_id(), body = module.new_id(), end = module.new_id();
  code.add(spv::OpBranch, 0, {test});
  code.start_block(test);
  const Id index = code.load(counter);
  code.add(spv::OpBranchConditional, 0, {code.compare(spv::OpULessThan, index, count), body, end});
  code.start_block(body);
  const Id strided = code.compute(spv::OpIMul, index, stride);
  const bool is_to_local = module.storage(code.type_of(to)) == spv::StorageClassWorkgroup;
  const Id value = code.load(element_at(code, from, is_to_local ? strided : index));
  code.store(element_at(code, to, is_to_local ? index : strided), value);
  code.store(counter, code.compute(spv::OpIAdd, index, items));
  code.add(spv::OpBranch, 0, {test});
  code.start_block(end);
  code.replace(in.result, in[5]);
}

// The divisor becomes 1 where the result is undefined.
Id harmless_divisor(Builder& code, const Instruction& division) {
  Module& module = code.module;
  const Id divisor = division[1], type = division.type;
  if (const auto number = module.number(divisor); number && number != 0 && number != -1) return divisor;
  Id traps = code.compare(spv::OpIEqual, divisor, module.constant(type, 0));
  if (division.opcode != spv::OpUDiv && division.opcode != spv::OpUMod) {
    const std::uint32_t sign_bit = (module.global(module.component_type(type))[0] - 1) % 64;
    const Id is_least =
        code.compare(spv::OpIEqual, division[0], module.constant(type, std::uint64_t{1} << sign_bit));
    const Id is_minus_one = code.compare(spv::OpIEqual, divisor, module.constant(type, UINT64_MAX));
    traps = code.compute(spv::OpLogicalOr, traps, code.compute(spv::OpLogicalAnd, is_least, is_minus_one));
  }
  return code.select(traps, module.constant(type, 1), divisor);
}

}  // namespace

void split_group_accesses(Module& module, Function& kernel, std::uint32_t sub_group_size) {
  Builder code(module, kernel);
  code.rewrite([] {},
               [&](const Instruction& in) {
                 switch (static_cast<std::uint32_t>(in.opcode)) {
                   case spv::OpSubgroupBlockReadINTEL:
                   case spv::OpSubgroupBlockWriteINTEL:
                     return split_block_access(code, in, sub_group_size);
                   case spv::OpGroupAsyncCopy:
                     return split_async_copy(code, in);
                   case spv::OpGroupWaitEvents:
                   case spv::OpControlBarrierWaitINTEL:
                     return add_barrier(code, in[0]);
                   case spv::OpControlBarrierArriveINTEL:
                   case block_prefetch:
                     return;
                   default:
                     code.keep(in);
                 }
               });
}

void remove_traps(Module& module, Function& function) {
  // A CPU traps only on vectors of 16 bytes or more.
  constexpr std::uint32_t harmless_alignment = 8;
  for (Instruction& parameter : function.parameters) {
    if (module.is_pointer(parameter.type) && !parameter.has_attribute(spv::FunctionParameterAttributeByVal) &&
        module.storage(parameter.type) != spv::StorageClassWorkgroup) {
      parameter.remove_decoration(spv::DecorationAlignment);
    }
  }
  Builder code(module, function);
  code.rewrite(
      [] {},
      [&](Instruction in) {
        constexpr std::array divisions{spv::OpUDiv, spv::OpSDiv, spv::OpUMod, spv::OpSRem, spv::OpSMod};
        if (std::ranges::count(divisions, in.opcode) != 0) in.operands = {in[0], harmless_divisor(code, in)};
        if (const auto at = memory_operands_at(in.opcode)) {
          const std::uint32_t mask = *at < in.operands.size() ? in[*at] : 0;
          const std::uint32_t promised = (mask & spv::MemoryAccessAlignedMask) != 0 ? in[*at + 1] : 1;
          in.operands.resize(*at);
          in.operands.insert(in.operands.end(),
                             {mask | spv::MemoryAccessAlignedMask, std::min(promised, harmless_alignment)});
        }
        code.keep(std::move(in));
      });
}

void name_local_variables(Module& module, Function& kernel, const std::string& kernel_name) {
  const auto is_local = [&](Id id) {
    const Instruction* global = module.find_global(id);
    return global != nullptr && global->is_local_variable();
  };
  std::set<Id> variables, others;
  for_each_instruction(kernel, [&](const Instruction& in) {
    for_each_use(in, [&](Id id) {
      if (module.find_global(id) != nullptr || module.functions.contains(id))
        (is_local(id) ? variables : others).insert(id);
    });
  });
  if (std::ranges::any_of(reachable_from(module, {others.begin(), others.end()}), is_local)) {
    throw Unsupported(
        "it has a local variable outside the code that can be inlined, which only Intel's engine can run");
  }
  Replacements copies;
  for (const Id id : variables) {
    Instruction copy = module.global(id);
    copy.result = module.new_id();
    copy.remove_decoration(spv::DecorationLinkageAttributes);
    Annotations named = copy.annotations ? *copy.annotations : Annotations{};
    named.name = kernel_name + '.' + std::to_string(copies.size());
    copy.annotations = std::make_shared<Annotations>(std::move(named));
    copies[id] = module.add_global(std::move(copy));
  }
  replace_uses(kernel, copies);
}

}  // namespace zemem::sim::ir
