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
#include "simulator/instrument/races.hpp"
#include "simulator/instrument/repairs.hpp"
#include "simulator/instrument/schedule.hpp"
#include "simulator/instrument/uniformity.hpp"
#include "simulator/instrument/unset_reads.hpp"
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

Bytes private_memory_of(const ir::Module& module, const Function& kernel) {
  Bytes size = 0;
  for (const Instruction& in : kernel.blocks.front().body) {
    if (in.opcode == spv::OpVariable) size += module.layout(module.pointee(in.type)).size;
  }
  return size;
}

// The engines' own barriers are right for whole groups, and several times as fast as the scheduler.
bool needs_scheduler(ir::Module& module, const Function& kernel, RewriteOptions options) {
  // At a barrier PoCL keeps the variables of all work items on one thread's stack, and may overflow it.
  constexpr Bytes most_private_memory = 4 * KiB;
  if ((options.schedules_barriers || private_memory_of(module, kernel) > most_private_memory) &&
      has_instruction(kernel, is_step))
    return true;
  return has_instruction(kernel,
                         [&](const Instruction& in) {
                           return is_step(in) && (in.opcode != spv::OpControlBarrier ||
                                                  module.number(in[0]) != spv::ScopeWorkgroup);
                         }) ||
         may_rely_on_lock_step(module, kernel);
}

// Whether code that no pass sees may write the memory that the checks follow.
bool calls_unseen_code(const ir::Module& module, const Function& kernel) {
  const Definitions definitions(module, kernel);
  const MemorySpaces spaces(definitions, kernel, true);
  return has_instruction(kernel, [&](const Instruction& in) {
    if (in.opcode != spv::OpFunctionCall) return in.opcode == spv::OpFunctionPointerCallINTEL;
    const Function& callee = module.function(in[0]);
    if (callee.head.linkage_name() == assertion_function) return false;
    return !callee.blocks.empty() || std::any_of(in.operands.begin() + 1, in.operands.end(), [&](Id id) {
      const Instruction* argument = definitions.find(id);
      return argument != nullptr && module.is_pointer(argument->type) &&
             (spaces.may_be_local(id) || spaces.may_be_in_block(id));
    });
  });
}

// A check must never be the reason why a kernel is refused.
bool may_schedule_for_checks(const ir::Module& module, const Function& kernel) {
  constexpr Bytes most_private_memory = 256 * KiB;
  return private_memory_of(module, kernel) <= most_private_memory &&
         !has_instruction(kernel,
                          [](const auto& in) { return in.opcode == spv::OpVariableLengthArrayINTEL; });
}

// Which passes a kernel gets, and who runs its groups.
struct Treatment {
  bool keeps_lock_step = false;
  bool schedules_every_group = false;
  bool watches_local_memory = false;
  bool checks_unset_reads = false;

  bool is_scheduled() const { return schedules_every_group || watches_local_memory; }
};

Treatment treatment_of(ir::Module& module, const Function& kernel, RewriteOptions options) {
  const guards::KernelChecks checks = options.checks;
  const bool must_be_scheduled = needs_scheduler(module, kernel, options);
  if ((!checks.race && !checks.init) || calls_unseen_code(module, kernel))
    return {must_be_scheduled, must_be_scheduled};
  const bool may_watch =
      !options.runs_unwatched_groups && (must_be_scheduled || may_schedule_for_checks(module, kernel));
  return {.keeps_lock_step = must_be_scheduled,
          .schedules_every_group =
              must_be_scheduled || (may_watch && checks.race && !has_uniform_barriers(module, kernel)),
          .watches_local_memory = may_watch && !local_objects_of(module, kernel).empty(),
          .checks_unset_reads = checks.init};
}

void add_checks(ir::Module& module, Function& kernel, guards::KernelChecks checks, Treatment treatment,
                RewrittenKernel& result) {
  LocalWatch watch{.pointers_escape =
                       (checks.race || checks.init) && lets_local_pointer_escape(module, kernel)};
  if (checks.bounds || checks.order || checks.init) result.bounds = check_bounds(module, kernel, checks);
  leave_to_simulator(module, kernel);
  if (treatment.watches_local_memory) watch.is_watched = add_local_watch(module, kernel, result.shadow);
  if (treatment.watches_local_memory && checks.race) check_races(module, kernel, watch, result.shadow);
  if (treatment.checks_unset_reads && result.bounds)
    check_unset_reads(module, kernel, result.bounds->objects_of_pointers, watch, result.shadow);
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
  const Treatment treatment = treatment_of(module, kernel, options);
  const bool is_scheduled = treatment.is_scheduled();
  result.is_scheduled_to_watch = is_scheduled && !treatment.schedules_every_group;
  result.has_engines_barrier = !is_scheduled && has_instruction(kernel, is_step);
  for (const Id id : reachable_from(module, {kernel.id()})) {
    if (const Instruction* global = module.find_global(id)) {
      if (global->is_local_variable())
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
  if (treatment.keeps_lock_step) keep_lock_step(module, kernel);
  add_checks(module, kernel, options.checks, treatment, result);
  if (options.runs_unwatched_groups && !is_scheduled) skip_other_groups(module, kernel);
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
  if (options.names_local_variables) name_local_variables(module, kernel, entry.name);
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
