// The Module and Kernel tables, and the CommandList table's launches.
#include "hooks/command_list.hpp"

namespace zemem {
namespace {

using newer::Event;
using newer::Kernel;
using newer::List;

ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t device,
                          const ze_module_desc_t* desc, ze_module_handle_t* module,
                          ze_module_build_log_handle_t* log) {
  const auto in_driver = [&](const ze_module_desc_t* sent) {
    return next_of<create_module>(context, device, sent, module, log);
  };
  return run_hook([&] {
    const LateCompletion::Pause paused = runtime().missing_waits.pause();
    return runtime().calls.create(ObjectKind::module, {"zeModuleCreate", device}, module, [&] {
      return runtime().kernels.create_module(context, device, desc, module, in_driver);
    });
  });
}

ze_result_t destroy_module(ze_module_handle_t module) {
  const auto in_driver = [&] { return next_of<destroy_module>(module); };
  return runtime().calls.destroy(ObjectKind::module, module,
                                 [&] { return runtime().kernels.destroy_module(module, in_driver); });
}

ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t* desc, Kernel* kernel) {
  const auto in_driver = [&] { return next_of<create_kernel>(module, desc, kernel); };
  return run_hook([&] {
    const LateCompletion::Pause paused = runtime().missing_waits.pause();
    return runtime().calls.create(ObjectKind::kernel, {"zeKernelCreate"}, kernel,
                                  [&] { return runtime().kernels.create(kernel, in_driver); });
  });
}

ze_result_t destroy_kernel(Kernel kernel) {
  const auto in_driver = [&] { return next_of<destroy_kernel>(kernel); };
  return run_hook([&] {
    return runtime().calls.destroy(ObjectKind::kernel, kernel,
                                   [&] { return runtime().kernels.destroy(kernel, in_driver); });
  });
}

ze_result_t set_argument(Kernel kernel, std::uint32_t index, std::size_t size, const void* value) {
  const auto in_driver = [&] { return next_of<set_argument>(kernel, index, size, value); };
  return explained(runtime().kernels.set_argument(kernel, index, size, value, in_driver),
                   [] { return CallFacts{"zeKernelSetArgumentValue"}; });
}

ze_result_t set_indirect_access(Kernel kernel, IndirectAccess kinds) {
  return runtime().kernels.set_indirect_access(kernel, kinds,
                                               [&] { return next_of<set_indirect_access>(kernel, kinds); });
}

auto launching(Kernel kernel) {
  return [=](CommandCheck& check) { runtime().kernels.describe_launch(check, kernel); };
}

ze_result_t launch(List list, Kernel kernel, const ze_group_count_t* groups, Event signal,
                   std::uint32_t count, Event* waits) {
  return append({"zeCommandListAppendLaunchKernel", list, signals_of(signal, count, waits)},
                launching(kernel),
                [&] { return next_of<launch>(list, kernel, groups, signal, count, waits); });
}

ze_result_t launch_cooperative(List list, Kernel kernel, const ze_group_count_t* groups, Event signal,
                               std::uint32_t count, Event* waits) {
  return append({"zeCommandListAppendLaunchCooperativeKernel", list, signals_of(signal, count, waits)},
                launching(kernel),
                [&] { return next_of<launch_cooperative>(list, kernel, groups, signal, count, waits); });
}

ze_result_t launch_indirect(List list, Kernel kernel, const ze_group_count_t* groups, Event signal,
                            std::uint32_t count, Event* waits) {
  const auto describe = [&](CommandCheck& check) {
    check.touch(Access::read, {address_of(groups), sizeof *groups});
    runtime().kernels.describe_launch(check, kernel);
  };
  return append({"zeCommandListAppendLaunchKernelIndirect", list, signals_of(signal, count, waits)}, describe,
                [&] { return next_of<launch_indirect>(list, kernel, groups, signal, count, waits); });
}

ze_result_t launch_several(List list, std::uint32_t most, Kernel* kernels, const std::uint32_t* how_many,
                           const ze_group_count_t* groups, Event signal, std::uint32_t count, Event* waits) {
  const auto describe = [&](CommandCheck& check) {
    check.touch(Access::read, {address_of(how_many), sizeof *how_many});
    check.touch(Access::read, {address_of(groups), most == 0 ? 0 : sizeof *groups});
    for (Kernel kernel : span_of(kernels, most)) runtime().kernels.describe_launch(check, kernel);
  };
  const Append call{"zeCommandListAppendLaunchMultipleKernelsIndirect", list,
                    signals_of(signal, count, waits)};
  const auto command = [&](const void* memory, const Signals& own) {
    return next_of<launch_several>(list, most, kernels, static_cast<const std::uint32_t*>(memory), groups,
                                   own.signal, own.wait_count(), own.wait_events());
  };
  return append(
      call, describe,
      [&](PooledOperands& operands) {
        return operands.launch_several(list, how_many, call.signals, command);
      },
      [&] { return command(how_many, call.signals); });
}

ze_result_t launch_with_parameters(List list, Kernel kernel, const ze_group_count_t* groups,
                                   const void* chain, Event signal, std::uint32_t count, Event* waits) {
  return append({"zeCommandListAppendLaunchKernelWithParameters", list, signals_of(signal, count, waits)},
                launching(kernel), [&] {
                  return next_of<launch_with_parameters>(list, kernel, groups, chain, signal, count, waits);
                });
}

ze_result_t launch_with_arguments(List list, Kernel kernel, ze_group_count_t groups, newer::GroupSize sizes,
                                  void** values, const void* chain, Event signal, std::uint32_t count,
                                  Event* waits) {
  return append(
      {"zeCommandListAppendLaunchKernelWithArguments", list, signals_of(signal, count, waits)},
      [&](CommandCheck& check) {
        runtime().kernels.describe_launch(check, kernel, runtime().lists.driver_of(list), values);
      },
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
  table.hook<launch_with_parameters>(newer_entry::zeCommandListAppendLaunchKernelWithParameters);
  table.hook<launch_with_arguments>(newer_entry::zeCommandListAppendLaunchKernelWithArguments);
}

ZEMEM_HOOK_TABLE(Module) {
  table.hook<create_module>(ZEMEM_ENTRY(ze_module_dditable_t, pfnCreate));
  table.hook<destroy_module>(ZEMEM_ENTRY(ze_module_dditable_t, pfnDestroy));
  table.watch<"zeModuleDynamicLink", Repeat::never>(ZEMEM_ENTRY(ze_module_dditable_t, pfnDynamicLink));
}

ZEMEM_HOOK_TABLE(Kernel) {
  using Table = ze_kernel_dditable_t;
  table.hook<create_kernel>(ZEMEM_ENTRY(Table, pfnCreate));
  table.hook<destroy_kernel>(ZEMEM_ENTRY(Table, pfnDestroy));
  table.hook<set_argument>(ZEMEM_ENTRY(Table, pfnSetArgumentValue));
  table.hook<set_indirect_access>(ZEMEM_ENTRY(Table, pfnSetIndirectAccess));
  table.keep(ZEMEM_ENTRY(Table, pfnGetProperties), next::kernel_properties);
}

}  // namespace zemem
