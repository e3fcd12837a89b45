// Modules, which keep only their build flags, and the built-in kernels that every module has.
#include <algorithm>
#include <cstring>
#include <string>

#include "simulator/queues.hpp"
#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

struct Signature {
  std::string_view name;
  std::uint32_t argument_count;
  std::array<std::uint32_t, 4> sizes;
};

// In the order of Builtin.
constexpr std::array signatures{Signature{"store", 3, {8, 8, 1}}, Signature{"copy", 3, {8, 8, 8}},
                                Signature{"noop", 4, {8, 8, 8, 8}}};

const Signature& signature_of(const Kernel& kernel) {
  return signatures[static_cast<std::size_t>(kernel.builtin)];
}

struct Module {
  std::vector<std::string> flags;  // one for each input of a program
};

struct BuildLog {};

ze_result_t create_module(ze_context_handle_t /*context*/, ze_device_handle_t /*device*/,
                          const ze_module_desc_t* desc, ze_module_handle_t* handle,
                          ze_module_build_log_handle_t* log) {
  auto module = std::make_unique<Module>();
  const auto add = [&](const char* flags) { module->flags.emplace_back(flags == nullptr ? "" : flags); };
  if (const auto* program = find_in_chain<ze_module_program_exp_desc_t>(
          desc->pNext, ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC)) {
    for (std::uint32_t index = 0; index < program->count; ++index) {
      add(program->pBuildFlags == nullptr ? nullptr : program->pBuildFlags[index]);
    }
  } else if (desc->format == ZE_MODULE_FORMAT_NATIVE) {
    module->flags.emplace_back(desc->pInputModule, desc->pInputModule + desc->inputSize);
  } else {
    add(desc->pBuildFlags);
  }
  if (log != nullptr) hand_out(log, new BuildLog);
  return hand_out(handle, module.release());
}

// The native binary is the build flags, a line for each input, with no final line break or NUL.
ze_result_t get_native_binary(ze_module_handle_t module, std::size_t* size, std::uint8_t* binary) {
  std::string text;
  for (const std::string& flags : object<Module>(module).flags) text += flags + '\n';
  if (!text.empty()) text.pop_back();
  *size = binary == nullptr ? text.size() : std::min(*size, text.size());
  if (binary != nullptr) std::copy_n(text.begin(), *size, binary);
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_log_text(ze_module_build_log_handle_t /*log*/, std::size_t* size, char* text) {
  if (text != nullptr && *size != 0) *text = '\0';
  *size = 1;
  return ZE_RESULT_SUCCESS;
}

ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t* desc,
                          ze_kernel_handle_t* handle) {
  const auto* signature = std::ranges::find(signatures, desc->pKernelName, &Signature::name);
  if (signature == signatures.end()) return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
  const bool wide = std::ranges::any_of(object<Module>(module).flags, [](const std::string& flags) {
    return flags.find("-greater-than-4GB-buffer-required") != std::string::npos;
  });
  return hand_out(handle, new Kernel{static_cast<Builtin>(signature - signatures.begin()), {}, wide});
}

ze_result_t put_argument(Kernel& kernel, std::uint32_t index, std::size_t size, const void* value) {
  if (index >= signature_of(kernel).argument_count) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
  if (size > sizeof(std::uint64_t)) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
  kernel.arguments[index] = 0;
  if (value != nullptr) std::memcpy(&kernel.arguments[index], value, size);
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_argument(ze_kernel_handle_t kernel, std::uint32_t index, std::size_t size,
                         const void* value) {
  return put_argument(object<Kernel>(kernel), index, size, value);
}

ze_result_t get_argument_size(ze_kernel_handle_t kernel, std::uint32_t index, std::uint32_t* size) {
  const Signature& signature = signature_of(object<Kernel>(kernel));
  if (index >= signature.argument_count) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  *size = signature.sizes[index];
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_indirect_access(ze_kernel_handle_t kernel, ze_kernel_indirect_access_flags_t flags) {
  object<Kernel>(kernel).indirect_access = flags != 0;
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_kernel_properties(ze_kernel_handle_t kernel, ze_kernel_properties_t* properties) {
  *properties = {properties->stype, properties->pNext, signature_of(object<Kernel>(kernel)).argument_count};
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_kernel_name(ze_kernel_handle_t kernel, std::size_t* size, char* text) {
  const std::string_view name = signature_of(object<Kernel>(kernel)).name;
  if (text != nullptr) std::copy_n(name.data(), std::min(*size, name.size() + 1), text);
  *size = name.size() + 1;
  return ZE_RESULT_SUCCESS;
}

// A kernel runs once, whatever its group count.
ze_result_t append_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                          const ze_group_count_t* /*groups*/, ze_event_handle_t signal, std::uint32_t count,
                          ze_event_handle_t* waits) {
  return object<List>(list).append({object<Kernel>(kernel)}, {signal, count, waits});
}

ze_result_t append_launch_with(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                               const ze_group_count_t* groups, const void* /*next*/, ze_event_handle_t signal,
                               std::uint32_t count, ze_event_handle_t* waits) {
  return append_launch(list, kernel, groups, signal, count, waits);
}

ze_result_t append_launch_with_arguments(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                         ze_group_count_t groups, GroupSize /*size*/, void** arguments,
                                         const void* /*next*/, ze_event_handle_t signal, std::uint32_t count,
                                         ze_event_handle_t* waits) {
  const Signature& signature = signature_of(object<Kernel>(kernel));
  for (std::uint32_t index = 0; arguments != nullptr && index < signature.argument_count; ++index) {
    set_argument(kernel, index, signature.sizes[index], arguments[index]);
  }
  return append_launch(list, kernel, &groups, signal, count, waits);
}

ze_result_t next_command_id(ze_command_list_handle_t list, const void* /*desc*/, std::uint64_t* id) {
  *id = object<List>(list).commands.size() + 1;
  return ZE_RESULT_SUCCESS;
}

ze_result_t next_command_id_with(ze_command_list_handle_t list, const void* desc, std::uint32_t /*count*/,
                                 ze_kernel_handle_t* /*kernels*/, std::uint64_t* id) {
  return next_command_id(list, desc, id);
}

Kernel* recorded_launch(ze_command_list_handle_t list, std::uint64_t id) {
  auto& commands = object<List>(list).commands;
  return id - 1 < commands.size() ? std::get_if<Kernel>(&commands[id - 1].action) : nullptr;
}

ze_result_t update_commands(ze_command_list_handle_t list, const FlagsDesc* desc) {
  for (const Node* node = &desc->node;
       const auto* change = find_in_chain<MutableArgumentDesc>(node->next, mutable_argument_type);
       node = &change->node) {
    Kernel* launch = recorded_launch(list, change->command);
    if (launch == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    const ze_result_t result = put_argument(*launch, change->index, change->size, change->value);
    if (result != ZE_RESULT_SUCCESS) return result;
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t update_kernels(ze_command_list_handle_t list, std::uint32_t count, std::uint64_t* ids,
                           ze_kernel_handle_t* kernels) {
  for (std::uint32_t index = 0; index < count; ++index) {
    Kernel* launch = recorded_launch(list, ids[index]);
    if (launch == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    *launch = object<Kernel>(kernels[index]);
  }
  return ZE_RESULT_SUCCESS;
}

}  // namespace

void fill_module(Table table) {
  auto& module = table.as<ze_module_dditable_t>();
  module.pfnCreate = entry<create_module>;
  module.pfnDestroy = entry<destroy<Module, ze_module_handle_t>>;
  module.pfnGetNativeBinary = entry<get_native_binary>;
}

void fill_build_log(Table table) {
  auto& log = table.as<ze_module_build_log_dditable_t>();
  log.pfnDestroy = entry<destroy<BuildLog, ze_module_build_log_handle_t>>;
  log.pfnGetString = entry<get_log_text>;
}

void fill_kernel(Table table) {
  auto& kernel = table.as<ze_kernel_dditable_t>();
  kernel.pfnCreate = entry<create_kernel>;
  kernel.pfnDestroy = entry<destroy<Kernel, ze_kernel_handle_t>>;
  kernel.pfnSetArgumentValue = entry<set_argument>;
  kernel.pfnSetGroupSize = succeed;
  kernel.pfnSetIndirectAccess = entry<set_indirect_access>;
  kernel.pfnGetProperties = entry<get_kernel_properties>;
  kernel.pfnGetName = entry<get_kernel_name>;
}

void fill_launches(Table table) {
  auto& list = table.as<ze_command_list_dditable_t>();
  list.pfnAppendLaunchKernel = entry<append_launch>;
  list.pfnAppendLaunchCooperativeKernel = entry<append_launch>;
  list.pfnAppendLaunchKernelIndirect = entry<append_launch>;
  table.since(14, 36, entry<append_launch_with>);
  table.since(14, 37, entry<append_launch_with_arguments>);
}

void fill_mutable_launches(Table table) {
  table.since(9, 2, entry<next_command_id>);
  table.since(9, 3, entry<update_commands>);
  table.since(10, 6, entry<next_command_id_with>);
  table.since(10, 7, entry<update_kernels>);
}

void* kernel_extension(std::string_view name) {
  return name == "zexKernelGetArgumentSize" ? extension<get_argument_size>() : nullptr;
}

}  // namespace zemem::sim
