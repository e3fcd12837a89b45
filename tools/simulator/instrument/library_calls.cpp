#include "simulator/instrument/library_calls.hpp"

#include <algorithm>

#include "simulator/instrument/host_calls.hpp"
#include "simulator/instrument/item_ids.hpp"
#include "simulator/instrument/memory_spaces.hpp"

namespace zemem::sim::ir {
namespace {

const std::map<std::string, spv::BuiltIn> id_functions{
    {"_Z12get_local_idj", spv::BuiltInLocalInvocationId},
    {"_Z13get_global_idj", spv::BuiltInGlobalInvocationId},
    {"_Z12get_group_idj", spv::BuiltInWorkgroupId},
    {"_Z14get_local_sizej", spv::BuiltInWorkgroupSize},
    {"_Z23get_enqueued_local_sizej", spv::BuiltInWorkgroupSize},
    {"_Z15get_global_sizej", spv::BuiltInGlobalSize},
    {"_Z14get_num_groupsj", spv::BuiltInNumWorkgroups},
    {"_Z20get_global_linear_idv", spv::BuiltInGlobalLinearId},
    {"_Z19get_local_linear_idv", spv::BuiltInLocalInvocationIndex},
    {"_Z16get_sub_group_idv", spv::BuiltInSubgroupId},
    {"_Z18get_sub_group_sizev", spv::BuiltInSubgroupSize},
    {"_Z22get_max_sub_group_sizev", spv::BuiltInSubgroupMaxSize},
    {"_Z18get_num_sub_groupsv", spv::BuiltInNumSubgroups},
    {"_Z22get_sub_group_local_idv", spv::BuiltInSubgroupLocalInvocationId}};

std::optional<spv::Scope> scope_of_barrier(std::string_view name) {
  if (name.starts_with("_Z7barrier") || name.starts_with("_Z18work_group_barrier"))
    return spv::ScopeWorkgroup;
  return name.starts_with("_Z17sub_group_barrier") ? std::optional(spv::ScopeSubgroup) : std::nullopt;
}

std::string imported_callee(const Module& module, const Instruction& call) {
  const Function* callee = call.opcode == spv::OpFunctionCall ? &module.function(call[0]) : nullptr;
  return callee != nullptr && callee->blocks.empty() ? callee->head.linkage_name() : "";
}

void replace_call(Builder& code, const Instruction& in) {
  const std::string name = imported_callee(code.module, in);
  if (const auto id = id_functions.find(name); id != id_functions.end()) {
    Id value = load_built_in(code, id->second);
    if (in.operands.size() > 1) value = code.add(spv::OpVectorExtractDynamic, code.word_type, {value, in[1]});
    code.replace(in.result, code.convert(value, in.type));
  } else if (const auto scope = scope_of_barrier(name)) {
    add_barrier(code, code.module.constant(code.module.int_type(32), *scope));
  } else {
    code.keep(in);
  }
}

Id as_word(Builder& code, Id value) {
  return code.convert(value, code.word_type,
                      code.module.is_pointer(code.type_of(value)) ? spv::OpConvertPtrToU : spv::OpUConvert);
}

class MemoryKinds {
 public:
  MemoryKinds(Builder& code, const Function& kernel)
      : code_(code), kernel_(kernel), roots_(code.old, kernel) {}

  // Whether a generic pointer is in this kind of memory.
  Id is_in(Id pointer, spv::StorageClass wanted) {
    std::set<spv::StorageClass> kinds;
    for (const Id root : roots_.of(pointer))
      kinds.insert(root == PointerRoots::any ? spv::StorageClassGeneric
                                             : code_.module.storage(code_.type_of(root)));
    if (kinds.size() == 1 && !kinds.contains(spv::StorageClassGeneric)) return truth(kinds.contains(wanted));
    const Id address = as_word(code_, pointer), is_local = is_in_local_object(address);
    if (wanted == spv::StorageClassWorkgroup) return is_local;
    const Id answer =
        call_host(code_, launch_data_of(kernel_), offsetof(LaunchData, is_threads_own), {address});
    const Id fits = code_.compare(wanted == spv::StorageClassFunction ? spv::OpINotEqual : spv::OpIEqual,
                                  answer, code_.word(0));
    return code_.select(is_local, truth(false), fits);
  }

 private:
  Id truth(bool value) {
    return code_.module.declare(value ? spv::OpConstantTrue : spv::OpConstantFalse, code_.module.bool_type(),
                                {});
  }

  Id is_in_local_object(Id address) {
    Module& module = code_.module;
    Id is_inside = truth(false);
    const auto add = [&](Id object, Id size) {
      const Id offset = code_.compute(spv::OpISub, address, as_word(code_, object));
      is_inside = code_.add(spv::OpLogicalOr, module.bool_type(),
                            {is_inside, code_.compare(spv::OpULessThanEqual, offset, size)});
    };
    const Id sizes =
        as_pointer(code_, word_at(code_, launch_data_of(kernel_), offsetof(LaunchData, local_sizes)),
                   spv::StorageClassCrossWorkgroup);
    for (const Instruction* object : local_objects_of(module, kernel_)) {
      add(object->result,
          object->opcode == spv::OpFunctionParameter
              ? word_at(code_, sizes, static_cast<Bytes>(object - kernel_.parameters.data()) * sizeof(Bytes))
              : code_.word(module.layout(module.pointee(object->type)).size));
    }
    return is_inside;
  }

  Builder& code_;
  const Function& kernel_;
  const PointerRoots roots_;
};

}  // namespace

void replace_library_calls(Module& module) {
  bool has_any = false;
  for (auto& [id, function] : module.functions) {
    const std::string name = function.head.linkage_name();
    has_any |= id_functions.contains(name) || scope_of_barrier(name).has_value();
    if (name != assertion_function && function.head.name() != assertion_function) continue;
    Words linkage{spv::DecorationLinkageAttributes};
    append_text(linkage, assertion_function);
    linkage.push_back(spv::LinkageTypeImport);
    function.head.remove_decoration(spv::DecorationLinkageAttributes);
    function.head.decorate(std::move(linkage));
    function.blocks.clear();
  }
  for (auto& [id, function] : module.functions) {
    if (!has_any || function.blocks.empty()) continue;
    Builder code(module, function);
    code.rewrite([] {}, [&](const Instruction& in) { replace_call(code, in); });
  }
}

void leave_to_simulator(Module& module, Function& kernel) {
  bool is_needed = false;
  for_each_instruction(kernel, [&](const Instruction& in) {
    is_needed |=
        in.opcode == spv::OpGenericCastToPtrExplicit || imported_callee(module, in) == assertion_function;
  });
  if (!is_needed) return;
  Builder code(module, kernel, Builder::Adds::instrumentation);
  MemoryKinds kinds(code, kernel);
  code.rewrite([] {},
               [&](const Instruction& in) {
                 if (in.opcode == spv::OpGenericCastToPtrExplicit) {
                   const Id fits = kinds.is_in(in[0], module.storage(in.type));
                   const Id cast = code.add(spv::OpGenericCastToPtr, in.type, {in[0]});
                   code.replace(in.result, code.select(fits, cast, module.zero(in.type)));
                 } else if (imported_callee(module, in) == assertion_function) {
                   // The expression, the file, the line, the function and the three parts of the global id.
                   Words arguments;
                   for (std::size_t at = 1; at <= 7; ++at) arguments.push_back(as_word(code, in[at]));
                   call_host(code, launch_data_of(kernel), offsetof(LaunchData, fail_assertion), arguments);
                 } else {
                   code.keep(in);
                 }
               });
}

}  // namespace zemem::sim::ir
