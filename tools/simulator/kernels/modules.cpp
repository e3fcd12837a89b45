// Modules and their build logs.
#include <algorithm>

#include "simulator/kernels/builtins.hpp"
#include "simulator/kernels/module.hpp"
#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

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

}  // namespace

ze_result_t Module::find_kernel(std::string_view name, std::shared_ptr<const KernelCode>& code) const {
  const bool wide = std::ranges::any_of(flags, [](const std::string& text) {
    return text.find("-greater-than-4GB-buffer-required") != std::string::npos;
  });
  code = builtin_kernel(name, wide ? Offsets::wide : Offsets::narrow);
  return code ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
}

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

}  // namespace zemem::sim
