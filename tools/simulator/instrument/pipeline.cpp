#include "simulator/instrument/pipeline.hpp"

#include <algorithm>
#include <bit>

#include "simulator/instrument/binary.hpp"
#include "simulator/instrument/bounds.hpp"
#include "simulator/instrument/flatten.hpp"
#include "simulator/instrument/item_ids.hpp"
#include "simulator/instrument/library_calls.hpp"
#include "simulator/instrument/link.hpp"
#include "simulator/instrument/lock_step.hpp"
#include "simulator/instrument/repairs.hpp"
#include "simulator/instrument/schedule.hpp"
#include "simulator/instrument/unsupported.hpp"

namespace zemem::sim {
namespace {

using namespace ir;

// A new function that calls the kernel's. The passes change only that, as other kernels may call the old one.
Function& add_wrapper(ir::Module& module, Id original) {
  const Id id = module.new_id();
  Function& wrapper = module.functions[id];
  const Function& callee = module.function(original);
  wrapper.head = {spv::OpFunction, callee.head.type, id, {spv::FunctionControlMaskNone, callee.head[1]}};
  wrapper.parameters = callee.parameters;
  Instruction call{spv::OpFunctionCall, callee.head.type, module.new_id(), {original}};
  for (Instruction& parameter : wrapper.parameters)
    call.operands.push_back(parameter.result = module.new_id());
  wrapper.blocks.push_back({module.new_id(), {call, {spv::OpReturn}}});
  return wrapper;
}

template <typename Predicate>
bool has_instruction(const Function& function, Predicate predicate) {
  return std::ranges::any_of(function.blocks,
                             [&](const Block& block) { return std::ranges::any_of(block.body, predicate); });
}

bool is_step(const Instruction& in) { return is_group_step(in.opcode); }

// The engines' own barriers are right for whole groups, and several times as fast as the scheduler.
bool needs_scheduler(ir::Module& module, const Function& kernel, RewriteOptions options) {
  // At a barrier PoCL keeps the variables of all work items on one thread's stack, and may overflow it.
  constexpr Bytes most_private_memory = 4 * KiB;
  Bytes private_memory = 0;
  for (const Instruction& in : kernel.blocks.front().body) {
    if (in.opcode == spv::OpVariable) private_memory += module.layout(module.pointee(in.type)).size;
  }
  if ((options.schedules_barriers || private_memory > most_private_memory) &&
      has_instruction(kernel, is_step))
    return true;
  return has_instruction(kernel,
                         [&](const Instruction& in) {
                           return is_step(in) && (in.opcode != spv::OpControlBarrier ||
                                                  module.number(in[0]) != spv::ScopeWorkgroup);
                         }) ||
         may_rely_on_lock_step(module, kernel);
}

// Only the kernel's own function can pause, or know its work item in a scheduled group.
bool depends_on_group(const ir::Module& module, const Function& function) {
  return has_instruction(function, [&](const Instruction& in) {
    bool reads_id = false;
    for_each_use(in, [&](Id id) { reads_id |= built_in_of(module.find_global(id)).has_value(); });
    return reads_id || is_step(in);
  });
}

bool needs_inlining(const ir::Module& module, const Instruction& in) {
  if (in.opcode == spv::OpControlBarrier) return module.number(in[0]) != spv::ScopeWorkgroup;
  return is_step(in) || in.opcode == spv::OpSubgroupBlockReadINTEL ||
         in.opcode == spv::OpSubgroupBlockWriteINTEL;
}

std::uint32_t sub_group_size_of(const ir::Module& module, const EntryPoint& entry) {
  const std::uint32_t required = signature_of(module, entry).required_sub_group_size;
  if (required == 0) return usual_sub_group_size;
  if (!std::has_single_bit(required) || required > usual_sub_group_size)
    throw Unsupported("it needs sub-groups of " + std::to_string(required) + " work items");
  return required;
}

void simplify_functions(ir::Module& module) {
  replace_library_calls(module);
  for (auto& [id, function] : module.functions) promote_variables(module, function);
}

Function& flatten(ir::Module& module, EntryPoint& entry) {
  Function& kernel = add_wrapper(module, entry.function);
  entry.function = kernel.id();
  inline_calls(module, kernel);
  split_group_accesses(module, kernel, sub_group_size_of(module, entry));
  return kernel;
}

RewrittenKernel rewrite_kernel(ir::Module& module, EntryPoint& entry, RewriteOptions options) {
  refuse_unsupported(module, entry);
  RewrittenKernel result{.sub_group_size = sub_group_size_of(module, entry)};
  if (options.checks.bounds && options.is_optimised && !uses_shared_variable(module, entry))
    result.source = std::make_shared<ir::Module>(prune(module, {entry}));
  Function& kernel = flatten(module, entry);
  const bool is_scheduled = needs_scheduler(module, kernel, options);
  result.has_engines_barrier = !is_scheduled && has_instruction(kernel, is_step);
  for (const Id id : reachable_from(module, {kernel.id()})) {
    if (const Instruction* global = module.find_global(id)) {
      if (global->opcode == spv::OpVariable && (*global)[0] == spv::StorageClassWorkgroup)
        result.local_memory += module.layout(module.pointee(global->type)).size;
    } else if (const Function& other = module.function(id); id != kernel.id() && !other.blocks.empty()) {
      if (is_scheduled ? depends_on_group(module, other)
                       : has_instruction(other, [&](const auto& in) { return needs_inlining(module, in); })) {
        throw Unsupported(
            "it works with its group in a function that is called through a pointer, or is too large to "
            "inline");
      }
      if (options.checks.bounds)
        result.unchecked_because = "some functions are called through pointers, or are too large to inline";
    }
  }

  add_parameter(module, kernel, module.pointer_type(spv::StorageClassCrossWorkgroup, module.int_type(8)));
  kernel.parameters.back().decorate({spv::DecorationFuncParamAttr, spv::FunctionParameterAttributeNoAlias});
  if (is_scheduled) keep_lock_step(module, kernel);
  if (options.checks.bounds || options.checks.order)
    result.bounds = check_bounds(module, kernel, options.checks);
  leave_to_simulator(module, kernel);
  remove_traps(module, kernel);
  lower_item_ids(module, kernel, {result.sub_group_size, is_scheduled});
  std::erase_if(entry.modes, [](const auto& mode) {
    return mode.first != spv::ExecutionModeLocalSize && mode.first != spv::ExecutionModeContractionOff;
  });
  if (is_scheduled) {
    result.groups = make_scheduled(module, kernel, result.sub_group_size);
    entry.modes[spv::ExecutionModeLocalSize] = {1, 1, 1};
    // Intel's engine does not vectorise a kernel that says it computes with vectors, here of four floats.
    entry.modes[spv::ExecutionModeVecTypeHint] = {4U << 16 | 5};
  }
  return result;
}

// The functions that were not inlined. One with the name of a kernel would crash Intel's engine.
void finish_other_functions(ir::Module& module, const std::map<std::string, RewrittenKernel>& kernels) {
  for (auto& [id, function] : module.functions) {
    if (function.blocks.empty() || std::ranges::count(module.entry_points, id, &EntryPoint::function) != 0)
      continue;
    if (kernels.contains(function.head.name()) || kernels.contains(function.head.linkage_name()))
      function.head.annotations.reset();
    std::set<std::uint32_t> sizes;
    for (const EntryPoint& entry : module.entry_points) {
      if (kernels.contains(entry.name)) sizes.insert(kernels.at(entry.name).sub_group_size);
    }
    remove_traps(module, function);
    lower_item_ids(module, function, {sizes.size() == 1 ? *sizes.begin() : usual_sub_group_size});
  }
}

// An engine refuses a module that declares an extension which it lacks, also if no instruction needs it any
// more.
void drop_group_extensions(ir::Module& module) {
  constexpr std::uint32_t block_prefetch = 6220;
  std::erase_if(module.capabilities, [](std::uint32_t one) {
    return (one >= spv::CapabilitySubgroupShuffleINTEL && one <= spv::CapabilitySubgroupImageBlockIOINTEL) ||
           one == spv::CapabilityGroupUniformArithmeticKHR ||
           one == spv::CapabilityGroupNonUniformRotateKHR || one == spv::CapabilitySplitBarrierINTEL ||
           one == block_prefetch;
  });
  for (const char* name :
       {"SPV_INTEL_subgroups", "SPV_KHR_uniform_group_instructions", "SPV_KHR_subgroup_rotate",
        "SPV_INTEL_split_barrier", "SPV_INTEL_subgroup_buffer_prefetch"}) {
    module.extensions.erase(name);
  }
}

RewrittenModule run_passes(ir::Module module, std::span<const Symbol> symbols, RewriteOptions options) {
  simplify_functions(module);
  RewrittenModule result;
  std::vector<EntryPoint> entries;
  for (EntryPoint entry : module.entry_points) {
    RewrittenKernel& kernel = result.kernels[entry.name];
    try {
      kernel = rewrite_kernel(module, entry, options);
      entries.push_back(std::move(entry));
    } catch (const Unsupported& reason) {
      kernel.refusal = reason.what();
    }
  }
  if (!symbols.empty()) entries.push_back(add_locator(module, symbols));
  if (entries.empty()) return result;
  module = prune(module, entries);
  finish_other_functions(module, result.kernels);
  drop_group_extensions(module);
  result.code = write_module(prune(module, entries));
  return result;
}

}  // namespace

ir::Module flattened(ir::Module module) {
  simplify_functions(module);
  flatten(module, module.entry_points.at(0));
  return module;
}

RewrittenModule rewrite(const ir::Module& source, std::vector<EntryPoint> kernels,
                        std::span<const Symbol> symbols, RewriteOptions options) {
  std::vector<Id> symbol_ids(symbols.size());
  std::ranges::transform(symbols, symbol_ids.begin(), &Symbol::id);
  try {
    return run_passes(prune(source, std::move(kernels), symbol_ids), symbols, options);
  } catch (const std::out_of_range&) {
    malformed("an instruction does not fit its operands");
  }
}

}  // namespace zemem::sim
