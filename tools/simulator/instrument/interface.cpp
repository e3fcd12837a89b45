#include "simulator/instrument/interface.hpp"

#include <algorithm>

#include "simulator/instrument/builder.hpp"
#include "simulator/instrument/link.hpp"

namespace zemem::sim::ir {
namespace {

constexpr Bytes largest_parameter = 64 * KiB;
// SPV_INTEL_global_variable_host_access and its forerunner, which name a variable for the host.
constexpr std::array<std::uint32_t, 2> host_access_decorations{6188, 6147};

Parameter parameter_of(const Module& module, Id type) {
  const std::optional storage = module.is_pointer(type) ? std::optional(module.storage(type)) : std::nullopt;
  if (storage == spv::StorageClassWorkgroup) return {ParameterKind::local, 0};
  // A struct that is passed by value appears as a pointer to a private copy.
  if (storage && storage != spv::StorageClassFunction) return {ParameterKind::buffer, sizeof(Address)};
  const Bytes size = module.layout(storage ? module.pointee(type) : type).size;
  if (size > largest_parameter) throw BuildFailure("A kernel has a parameter of more than 64 KiB.");
  return {size != 0 ? ParameterKind::value : ParameterKind::opaque, size};
}

std::vector<std::string> names_of(const Instruction& definition) {
  std::vector<std::string> names{definition.name(), definition.linkage_name()};
  for (const std::uint32_t kind : host_access_decorations) {
    const Words* access = definition.decoration(kind);
    if (access != nullptr && access->size() > 2) names.push_back(text_in(std::span(*access).subspan(2)));
  }
  std::erase(names, "");
  return names;
}

// OpenMP's runtime reads tables of this kind, which describe the module's kernels and variables.
bool is_exported_constant(const Instruction& global) {
  const Words* linkage =
      global.opcode == spv::OpVariable ? global.decoration(spv::DecorationLinkageAttributes) : nullptr;
  return linkage != nullptr && linkage->back() == spv::LinkageTypeExport &&
         (global[0] == spv::StorageClassCrossWorkgroup || global[0] == spv::StorageClassUniformConstant);
}

}  // namespace

KernelSignature signature_of(const Module& module, const EntryPoint& entry) {
  KernelSignature signature{entry.name};
  for (const Instruction& parameter : module.function(entry.function).parameters)
    signature.parameters.push_back(parameter_of(module, parameter.type));
  if (const auto size = entry.modes.find(spv::ExecutionModeLocalSize); size != entry.modes.end()) {
    if (size->second.size() != 3 || std::ranges::min(size->second) == 0)
      malformed("a kernel requires an empty group");
    std::ranges::copy(size->second, signature.required_group_size.begin());
  }
  if (const auto size = entry.modes.find(spv::ExecutionModeSubgroupSize); size != entry.modes.end())
    signature.required_sub_group_size = size->second.empty() ? 0 : size->second.front();
  return signature;
}

bool is_shared_variable(const Instruction& global) {
  return global.opcode == spv::OpVariable && global[0] == spv::StorageClassCrossWorkgroup &&
         !global.is_imported() && global.decoration(spv::DecorationBuiltIn) == nullptr &&
         global.decoration(spv::DecorationConstant) == nullptr;
}

bool uses_shared_variable(const Module& module, const EntryPoint& entry) {
  return std::ranges::any_of(reachable_from(module, {entry.function}), [&](Id id) {
    const Instruction* global = module.find_global(id);
    return global != nullptr && is_shared_variable(*global);
  });
}

std::vector<Symbol> symbols_of(const Module& module, bool with_all_functions) {
  std::vector<Symbol> symbols;
  for (const Instruction& global : module.globals()) {
    const Bytes size = is_shared_variable(global) || is_exported_constant(global)
                           ? module.layout(module.pointee(global.type)).size
                           : 0;
    if (size != 0) symbols.push_back({global.result, names_of(global), size});
  }
  std::set<std::string> kernels;
  for (const EntryPoint& entry : module.entry_points) kernels.insert(entry.name);
  for (const auto& [id, function] : module.functions) {
    const std::string name = function.head.linkage_name();
    const bool is_wanted = function.head.decoration(spv::DecorationReferencedIndirectlyINTEL) != nullptr ||
                           (with_all_functions && !name.empty());
    if (is_wanted && !function.blocks.empty() && !kernels.contains(name))
      symbols.push_back({id, names_of(function.head)});
  }
  std::erase_if(symbols, [](const Symbol& symbol) { return symbol.names.empty(); });
  return symbols;
}

EntryPoint add_locator(Module& module, std::span<const Symbol> symbols) {
  const Id id = module.new_id(), nothing = module.void_type();
  Function& locator = module.functions[id];
  locator.head = {spv::OpFunction,
                  nothing,
                  id,
                  {spv::FunctionControlMaskNone, module.declare(spv::OpTypeFunction, 0, {nothing})}};
  const Id array = add_parameter(module, locator,
                                 module.pointer_type(spv::StorageClassCrossWorkgroup, module.int_type(64)));
  Builder code(module, locator);
  code.start_block(module.new_id());
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    Id pointer = symbols[index].id;
    if (symbols[index].size == 0) {
      module.require(spv::CapabilityFunctionPointersINTEL);
      module.extensions.insert("SPV_INTEL_function_pointers");
      const Id type =
          module.pointer_type(spv::StorageClassCodeSectionINTEL, module.function(pointer).head[1]);
      pointer = module.declare(spv::OpConstantFunctionPointerINTEL, type, {pointer});
    }
    const Id address = code.add(spv::OpConvertPtrToU, code.word_type, {pointer});
    code.store(code.at(array, index * sizeof(Address), code.word_type), address);
  }
  code.add(spv::OpReturn, 0, {});
  code.finish();
  return {id, locator_name};
}

}  // namespace zemem::sim::ir
