// Modules, their build logs, and what the device reports about the kernels that it can run.
#include <algorithm>
#include <utility>

#include "simulator/instrument/binary.hpp"
#include "simulator/instrument/link.hpp"
#include "simulator/kernels/builtins.hpp"
#include "simulator/kernels/module.hpp"
#include "simulator/kernels/native_binary.hpp"
#include "simulator/kernels/program.hpp"

#include "simulator/refusals.hpp"
#include "simulator/tables.hpp"
#include "support/text.hpp"

namespace zemem::sim {
namespace {

const EngineChoice& engine_choice() {
  const EngineSettings setting = state().config.engine;
  const Unlocked unlocked;
  return choose_engine(setting);
}

ModuleInput input_from(const std::uint8_t* bytes, std::size_t size, const char* flags,
                       const ze_module_constants_t* constants) {
  ModuleInput input{{bytes, bytes + (bytes != nullptr ? size : 0)}, flags != nullptr ? flags : ""};
  if (constants == nullptr || constants->numConstants == 0 || !ir::looks_like_spirv(input.bytes))
    return input;
  std::map<std::uint32_t, const void*> values;
  for (std::uint32_t index = 0; index < constants->numConstants; ++index)
    values[constants->pConstantIds[index]] = constants->pConstantValues[index];
  ir::specialise(input.bytes, values);
  return input;
}

std::vector<ModuleInput> inputs_of(const ze_module_desc_t& desc) {
  const auto* program =
      find_in_chain<ze_module_program_exp_desc_t>(desc.pNext, ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC);
  if (program == nullptr && desc.format == ZE_MODULE_FORMAT_NATIVE) {
    return native_inputs({reinterpret_cast<const char*>(desc.pInputModule), desc.inputSize});
  }
  if (program == nullptr)
    return {input_from(desc.pInputModule, desc.inputSize, desc.pBuildFlags, desc.pConstants)};
  std::vector<ModuleInput> inputs;
  for (std::uint32_t index = 0; index < program->count; ++index) {
    inputs.push_back(input_from(program->pInputModules[index], program->inputSizes[index],
                                program->pBuildFlags != nullptr ? program->pBuildFlags[index] : nullptr,
                                program->pConstants != nullptr ? program->pConstants[index] : nullptr));
  }
  return inputs;
}

Engine& engine_for_build() {
  const EngineChoice& choice = engine_choice();
  if (state().config.same_addresses) {
    throw BuildFailure(
        "Kernels cannot run with ZEMEM_SIM_SAME_ADDRESSES, as its device addresses are not real.");
  }
  if (choice.engine != nullptr) return *choice.engine;
  // Many programs never show a build log.
  static bool was_said = false;
  if (!std::exchange(was_said, true)) say(choice.problem);
  throw BuildFailure(choice.problem);
}

bool imports_functions(const ir::Module& module) {
  return std::ranges::any_of(module.functions, [](const auto& entry) { return entry.second.blocks.empty(); });
}

std::shared_ptr<const Program> build(const std::vector<ModuleInput>& inputs) {
  if (std::ranges::none_of(inputs, ir::looks_like_spirv, &ModuleInput::bytes)) return nullptr;
  std::vector<ir::Module> modules;
  std::string flags;
  for (const ModuleInput& input : inputs) {
    modules.push_back(ir::read_module(input.bytes));
    flags += input.flags + ' ';
  }
  Engine& engine = engine_for_build();
  const Unlocked unlocked;
  ir::Module linked = ir::link(std::move(modules));
  const bool has_imports = imports_functions(linked);
  try {
    return std::make_shared<Program>(engine, std::move(linked), flags);
  } catch (const BuildFailure& failure) {
    if (!has_imports) throw;
    throw BuildFailure(std::string(failure.what()) +
                       "\nIf a function of another module is missing: the simulator links the inputs of one "
                       "ze_module_program_exp_desc_t, but not through zeModuleDynamicLink.");
  }
}

std::span<const Global> globals_of(const Module& module) {
  return module.program ? std::span(module.program->variables) : std::span<const Global>();
}

ze_result_t create_module(ze_context_handle_t /*context*/, ze_device_handle_t device,
                          const ze_module_desc_t* desc, ze_module_handle_t* handle,
                          ze_module_build_log_handle_t* log) {
  auto module = std::make_unique<Module>();
  try {
    module->inputs = inputs_of(*desc);
    module->program = build(module->inputs);
  } catch (const BuildFailure& failure) {
    if (log != nullptr) hand_out(log, new std::string(failure.what()));
    return desc->format == ZE_MODULE_FORMAT_NATIVE ? ZE_RESULT_ERROR_INVALID_NATIVE_BINARY
                                                   : ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  }
  note_module_made();
  // A global variable is device memory to the calls that take its address.
  for (const Global& global : globals_of(*module)) {
    state().heap.insert({{.base = global.range.base,
                          .size = global.range.size,
                          .type = ZE_MEMORY_TYPE_DEVICE,
                          .resident_on = UINT64_MAX},
                         Origin::global_variable,
                         &object<Device>(device)});
  }
  if (log != nullptr) hand_out(log, new std::string(module->program ? module->program->log : ""));
  return hand_out(handle, module.release());
}

ze_result_t destroy_module(ze_module_handle_t handle) {
  for (const Global& global : globals_of(object<Module>(handle))) {
    if (Allocation* allocation = state().heap.holding(global.range.base)) state().heap.release(*allocation);
  }
  return destroy<Module>(handle);
}

ze_result_t get_native_binary(ze_module_handle_t module, std::size_t* size, std::uint8_t* binary) {
  const std::string whole = native_binary(object<Module>(module));
  *size = binary == nullptr ? whole.size() : std::min(*size, whole.size());
  if (binary != nullptr) std::copy_n(whole.begin(), *size, binary);
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_global_pointer(ze_module_handle_t module, const char* name, std::size_t* size,
                               void** pointer) {
  for (const Global& global : globals_of(object<Module>(module))) {
    if (std::ranges::count(global.names, std::string_view(name)) == 0) continue;
    if (size != nullptr) *size = global.range.size;
    if (pointer != nullptr) *pointer = pointer_to(global.range.base);
    return ZE_RESULT_SUCCESS;
  }
  return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t get_function_pointer(ze_module_handle_t handle, const char* name, void** pointer) {
  const auto& program = object<Module>(handle).program;
  for (const Global& function : program ? std::span(program->functions) : std::span<const Global>()) {
    if (std::ranges::count(function.names, std::string_view(name)) != 0)
      return hand_out(pointer, pointer_to(function.range.base));
  }
  return ZE_RESULT_ERROR_INVALID_FUNCTION_NAME;
}

ze_result_t get_kernel_names(ze_module_handle_t handle, std::uint32_t* count, const char** names) {
  const auto& program = object<Module>(handle).program;
  return enumerate(
      program ? program->kernels.size() : 0, count, names,
      [&](const char*& name, std::uint32_t index) { name = program->kernels[index].name.c_str(); });
}

// A module that still lacks something does not build, so none has imports and linking has nothing to do.
ze_result_t get_module_properties(ze_module_handle_t /*module*/, ze_module_properties_t* properties) {
  properties->flags = 0;
  return ZE_RESULT_SUCCESS;
}

ze_result_t link_modules(std::uint32_t /*count*/, ze_module_handle_t* /*modules*/,
                         ze_module_build_log_handle_t* log) {
  return log != nullptr ? hand_out(log, new std::string) : ZE_RESULT_SUCCESS;
}

ze_result_t get_log_text(ze_module_build_log_handle_t log, std::size_t* size, char* text) {
  return hand_out_text(object<std::string>(log), size, text);
}

ComputeLimits compute_limits() {
  const Engine* engine = engine_choice().engine;
  return engine != nullptr ? engine->limits : ComputeLimits{};
}

ze_result_t get_compute_properties(ze_device_handle_t /*device*/,
                                   ze_device_compute_properties_t* properties) {
  const ComputeLimits limits = compute_limits();
  *properties = {.stype = properties->stype,
                 .pNext = properties->pNext,
                 .maxTotalGroupSize = limits.group_size,
                 .maxGroupSizeX = limits.group_size,
                 .maxGroupSizeY = limits.group_size,
                 .maxGroupSizeZ = limits.group_size,
                 .maxGroupCountX = UINT32_MAX,
                 .maxGroupCountY = UINT32_MAX,
                 .maxGroupCountZ = UINT32_MAX,
                 .maxSharedLocalMemory = limits.local_memory,
                 .numSubGroupSizes = static_cast<std::uint32_t>(limits.sub_group_sizes.size())};
  std::ranges::copy(limits.sub_group_sizes, properties->subGroupSizes);
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_module_limits(ze_device_handle_t /*device*/, ze_device_module_properties_t* properties) {
  const ComputeLimits limits = compute_limits();
  constexpr std::uint32_t ieee = ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN |
                                 ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST | ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO |
                                 ZE_DEVICE_FP_FLAG_ROUND_TO_INF | ZE_DEVICE_FP_FLAG_FMA;
  const auto when = [](bool has, std::uint32_t flags) { return has ? flags : 0; };
  *properties = {.stype = properties->stype,
                 .pNext = properties->pNext,
                 .spirvVersionSupported = ZE_MAKE_VERSION(1U, limits.spirv_minor),
                 .flags = when(limits.half_floats, ZE_DEVICE_MODULE_FLAG_FP16) |
                          when(limits.double_floats, ZE_DEVICE_MODULE_FLAG_FP64) |
                          when(limits.long_atomics, ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS),
                 .fp16flags = when(limits.half_floats, ieee),
                 .fp32flags = ieee,
                 .fp64flags = when(limits.double_floats, ieee),
                 .maxArgumentsSize = limits.arguments_size,
                 .printfBufferSize = limits.printf_buffer};
  return ZE_RESULT_SUCCESS;
}

ze_result_t describe_engine(EngineFacts* facts) {
  const EngineChoice& choice = engine_choice();
  *facts = choice.engine != nullptr ? EngineFacts{choice.engine->name.c_str(), choice.engine->path.c_str()}
                                    : EngineFacts{.problem = choice.problem.c_str()};
  return ZE_RESULT_SUCCESS;
}

ze_result_t refuse_kernel(std::string_view name, const char* reason, ze_result_t result) {
  say("kernel " + printable(name) + " cannot be created: " + printable(reason));
  return result;
}

ze_result_t make_kernel(const Program& program, std::size_t index, std::shared_ptr<const KernelCode>& code) {
  const std::string& name = program.kernels[index].name;
  try {
    const Unlocked unlocked;
    code = program.make_kernel(index);
    return ZE_RESULT_SUCCESS;
  } catch (const Unsupported& reason) {
    return refuse_kernel(name, reason.what(), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
  } catch (const std::runtime_error& failure) {
    return refuse_kernel(name, failure.what(), ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
  }
}

}  // namespace

ze_result_t Module::find_kernel(std::string_view name, std::shared_ptr<const KernelCode>& code) const {
  if (program) {
    const auto signature = std::ranges::find(program->kernels, name, &KernelSignature::name);
    if (signature != program->kernels.end())
      return make_kernel(*program, static_cast<std::size_t>(signature - program->kernels.begin()), code);
  }
  const bool wide = std::ranges::any_of(inputs, [](const ModuleInput& input) {
    return input.flags.find("-greater-than-4GB-buffer-required") != std::string::npos;
  });
  code = builtin_kernel(name, wide ? Offsets::wide : Offsets::narrow);
  return code ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
}

void fill_module(Table table) {
  auto& module = table.as<ze_module_dditable_t>();
  module.pfnCreate = entry<create_module>;
  module.pfnDestroy = entry<destroy_module>;
  module.pfnDynamicLink = entry<link_modules>;
  module.pfnGetNativeBinary = entry<get_native_binary>;
  module.pfnGetGlobalPointer = entry<get_global_pointer>;
  module.pfnGetFunctionPointer = entry<get_function_pointer>;
  module.pfnGetKernelNames = entry<get_kernel_names>;
  module.pfnGetProperties = entry<get_module_properties>;
}

void fill_build_log(Table table) {
  auto& log = table.as<ze_module_build_log_dditable_t>();
  log.pfnDestroy = entry<destroy<std::string, ze_module_build_log_handle_t>>;
  log.pfnGetString = entry<get_log_text>;
}

void fill_compute_queries(Table table) {
  table.as<ze_device_dditable_t>().pfnGetComputeProperties = entry<get_compute_properties>;
  table.as<ze_device_dditable_t>().pfnGetModuleProperties = entry<get_module_limits>;
}

void* engine_extension(std::string_view name) {
  return name == engine_function_name ? extension<describe_engine>() : nullptr;
}

}  // namespace zemem::sim
