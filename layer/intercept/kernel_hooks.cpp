// The Module and Kernel tables, and the CommandList table's launches.
#include <dlfcn.h>
#include <level_zero/loader/ze_loader.h>

#include "intercept/appending.hpp"
#include "limits/relaxed.hpp"

namespace zemem {
namespace {

using newer::Event;
using newer::Kernel;
using newer::List;

// Modules are built before the large allocation is seen, so with --relaxed all of them get the flag.
ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t handle,
                          const ze_module_desc_t* desc, ze_module_handle_t* module,
                          ze_module_build_log_handle_t* log) {
  return run_hook([&] {
    Layer& state = layer();
    const Device* device =
        context == nullptr || desc == nullptr ? nullptr : state.drivers.of(context).facts.find(handle);
    std::optional<RelaxedModule> relaxed;
    if (device != nullptr && state.settings.relaxed && device->driver->has_relaxed_limits)
      desc = &relaxed.emplace(*desc).get();
    const ze_result_t result = next_of<create_module>(context, handle, desc, module, log);
    if (result == ZE_RESULT_SUCCESS && device != nullptr)
      best_effort([&] { state.small_offsets.add_module(*module, *device, *desc); });
    return result;
  });
}

ze_result_t destroy_module(ze_module_handle_t module) {
  layer().small_offsets.remove_module(module);
  return next_of<destroy_module>(module);
}

ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t* desc, Kernel* kernel) {
  const ze_result_t result = next_of<create_kernel>(module, desc, kernel);
  if (result == ZE_RESULT_SUCCESS) best_effort([&] { layer().kernels.add(*kernel, {}); });
  return result;
}

ze_result_t destroy_kernel(Kernel kernel) {
  return run_hook(
      [&] { return layer().kernels.destroy(kernel, [&] { return next_of<destroy_kernel>(kernel); }); });
}

std::optional<PointerArgument> as_pointer(std::size_t size, const void* value) {
  if (size != sizeof(Address) || value == nullptr) return std::nullopt;
  PointerArgument argument;
  std::memcpy(&argument.value, value, sizeof(Address));
  // With several drivers the kernel's is not known here; the launch then goes by the address alone.
  Driver* driver = layer().drivers.only();
  return driver != nullptr ? follow(argument.value, driver->ledger) : argument;
}

void note_argument(KernelRecord& record, std::uint32_t index, std::size_t size, const void* value) {
  record.arguments.erase(index);
  best_effort([&] {
    if (auto argument = as_pointer(size, value)) record.arguments.emplace(index, std::move(*argument));
  });
}

ze_result_t set_argument(Kernel kernel, std::uint32_t index, std::size_t size, const void* value) {
  const ze_result_t result = next_of<set_argument>(kernel, index, size, value);
  if (KernelRecord* record = result == ZE_RESULT_SUCCESS ? layer().kernels.find(kernel) : nullptr)
    note_argument(*record, index, size, value);
  return result;
}

void pass_arguments(CommandCheck& check, Kernel kernel) {
  const KernelRecord* record = layer().is_full ? layer().kernels.find(kernel) : nullptr;
  if (record == nullptr) return;
  for (const auto& [index, argument] : record->arguments) check.pass(argument);
}

auto launching(Kernel kernel) {
  return [=](CommandCheck& check) { pass_arguments(check, kernel); };
}

// The loader may have wrapped the handle, and an extension function takes only the driver's own.
Kernel drivers_handle_for(Kernel kernel) {
  void* loader = dlopen("libze_loader.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* translate = loader == nullptr ? nullptr : dlsym(loader, "zelLoaderTranslateHandle");
  void* own = nullptr;
  if (translate != nullptr)
    reinterpret_cast<decltype(&zelLoaderTranslateHandle)>(translate)(ZEL_HANDLE_KERNEL, kernel, &own);
  if (loader != nullptr) dlclose(loader);
  return static_cast<Kernel>(own);
}

// The call gives no sizes, so without Intel's extension for them no argument can be read safely.
void pass_given_arguments(CommandCheck& check, List list, Kernel kernel, void** values) {
  KernelRecord* record = layer().is_full && values != nullptr ? layer().kernels.find(kernel) : nullptr;
  if (record == nullptr) return;
  // The driver keeps these in the kernel, in place of those that were set.
  if (!record->arguments.empty()) record->arguments.clear();
  void* size_of = nullptr;
  ze_kernel_properties_t properties{ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
  Kernel own = drivers_handle_for(kernel);
  if (own == nullptr || next::kernel_properties(kernel, &properties) != ZE_RESULT_SUCCESS ||
      next::extension_function(driver_of(record_for_append(list))->facts.handle, "zexKernelGetArgumentSize",
                               &size_of) != ZE_RESULT_SUCCESS) {
    return;
  }
  for (std::uint32_t index = 0; index < properties.numKernelArgs; ++index) {
    std::uint32_t size = 0;
    if (reinterpret_cast<newer::GetArgumentSize>(size_of)(own, index, &size) != ZE_RESULT_SUCCESS) continue;
    if (const auto argument = as_pointer(size, values[index])) check.pass(*argument);
  }
}

ze_result_t launch(List list, Kernel kernel, const ze_group_count_t* groups, Event signal,
                   std::uint32_t count, Event* waits) {
  return append_checked("zeCommandListAppendLaunchKernel", list, launching(kernel),
                        [&] { return next_of<launch>(list, kernel, groups, signal, count, waits); });
}

ze_result_t launch_cooperative(List list, Kernel kernel, const ze_group_count_t* groups, Event signal,
                               std::uint32_t count, Event* waits) {
  return append_checked("zeCommandListAppendLaunchCooperativeKernel", list, launching(kernel), [&] {
    return next_of<launch_cooperative>(list, kernel, groups, signal, count, waits);
  });
}

ze_result_t launch_indirect(List list, Kernel kernel, const ze_group_count_t* groups, Event signal,
                            std::uint32_t count, Event* waits) {
  const auto describe = [&](CommandCheck& check) {
    check.touch(Access::read, {address_of(groups), sizeof *groups});
    pass_arguments(check, kernel);
  };
  return append_checked("zeCommandListAppendLaunchKernelIndirect", list, describe,
                        [&] { return next_of<launch_indirect>(list, kernel, groups, signal, count, waits); });
}

ze_result_t launch_several(List list, std::uint32_t most, Kernel* kernels, const std::uint32_t* how_many,
                           const ze_group_count_t* groups, Event signal, std::uint32_t count, Event* waits) {
  const auto describe = [&](CommandCheck& check) {
    check.touch(Access::read, {address_of(how_many), sizeof *how_many});
    check.touch(Access::read, {address_of(groups), most == 0 ? 0 : sizeof *groups});
    for (Kernel kernel : std::span(kernels, kernels == nullptr ? 0 : most)) pass_arguments(check, kernel);
  };
  return append_checked("zeCommandListAppendLaunchMultipleKernelsIndirect", list, describe, [&] {
    return next_of<launch_several>(list, most, kernels, how_many, groups, signal, count, waits);
  });
}

ze_result_t launch_with_parameters(List list, Kernel kernel, const ze_group_count_t* groups,
                                   const void* chain, Event signal, std::uint32_t count, Event* waits) {
  return append_checked("zeCommandListAppendLaunchKernelWithParameters", list, launching(kernel), [&] {
    return next_of<launch_with_parameters>(list, kernel, groups, chain, signal, count, waits);
  });
}

ze_result_t launch_with_arguments(List list, Kernel kernel, ze_group_count_t groups, newer::GroupSize sizes,
                                  void** values, const void* chain, Event signal, std::uint32_t count,
                                  Event* waits) {
  return append_checked(
      "zeCommandListAppendLaunchKernelWithArguments", list,
      [&](CommandCheck& check) { pass_given_arguments(check, list, kernel, values); },
      [&] {
        return next_of<launch_with_arguments>(list, kernel, groups, sizes, values, chain, signal, count,
                                              waits);
      });
}

}  // namespace

void hook_launches(const HookTable& table) {
  using Table = ze_command_list_dditable_t;
  table.hook<launch>(ZEMEM_ENTRY(Table, pfnAppendLaunchKernel));
  table.hook<launch_cooperative>(ZEMEM_ENTRY(Table, pfnAppendLaunchCooperativeKernel));
  table.hook<launch_indirect>(ZEMEM_ENTRY(Table, pfnAppendLaunchKernelIndirect));
  table.hook<launch_several>(ZEMEM_ENTRY(Table, pfnAppendLaunchMultipleKernelsIndirect));
  table.hook<launch_with_parameters>(Entry<newer::LaunchWithParameters>{36, 14});
  table.hook<launch_with_arguments>(Entry<newer::LaunchWithArguments>{37, 14});
}

ZEMEM_HOOK_TABLE(Module) {
  table.hook<create_module>(ZEMEM_ENTRY(ze_module_dditable_t, pfnCreate));
  table.hook<destroy_module>(ZEMEM_ENTRY(ze_module_dditable_t, pfnDestroy));
}

ZEMEM_HOOK_TABLE(Kernel) {
  using Table = ze_kernel_dditable_t;
  if (!layer().is_full) return;
  table.hook<create_kernel>(ZEMEM_ENTRY(Table, pfnCreate));
  table.hook<destroy_kernel>(ZEMEM_ENTRY(Table, pfnDestroy));
  table.hook<set_argument>(ZEMEM_ENTRY(Table, pfnSetArgumentValue));
  table.keep(ZEMEM_ENTRY(Table, pfnGetProperties), next::kernel_properties);
}

}  // namespace zemem
