// The CommandList and CommandListExp tables, but for the commands that name memory.
#include "hooks/command_list.hpp"

namespace zemem {
namespace {

using newer::Event;
using newer::Kernel;
using newer::List;

ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                        const ze_command_list_desc_t* desc, List* list) {
  const auto in_driver = [&] { return next::create_list(context, device, desc, list); };
  return run_hook([&] { return runtime().lists.create_list(context, list, in_driver); });
}

ze_result_t create_immediate(ze_context_handle_t context, ze_device_handle_t device,
                             const ze_command_queue_desc_t* desc, List* list) {
  const auto in_driver = [&] { return next_of<create_immediate>(context, device, desc, list); };
  return run_hook([&] { return runtime().lists.create_immediate(context, device, desc, list, in_driver); });
}

ze_result_t clone_list(List list, List* clone) {
  return run_hook(
      [&] { return runtime().lists.clone(list, clone, [&] { return next_of<clone_list>(list, clone); }); });
}

ze_result_t destroy_list(List list) {
  return run_hook([&] { return runtime().lists.destroy(list); });
}

ze_result_t reset_list(List list) { return runtime().lists.reset(list); }

ze_result_t synchronize_list(List list, std::uint64_t timeout) {
  return runtime().lists.synchronize(list, [&] { return next::synchronize_list(list, timeout); });
}

ze_result_t update_commands(List list, const void* desc) {
  return runtime().lists.update(list, [&] { return next_of<update_commands>(list, desc); });
}

ze_result_t update_kernels(List list, std::uint32_t count, std::uint64_t* commands, Kernel* kernels) {
  return runtime().lists.update(list,
                                [&] { return next_of<update_kernels>(list, count, commands, kernels); });
}

ze_result_t append_lists(List immediate, std::uint32_t count, List* lists, Event signal,
                         std::uint32_t wait_count, Event* waits) {
  const Append call{"zeCommandListImmediateAppendCommandListsExp", immediate,
                    signals_of(signal, wait_count, waits)};
  const auto in_driver = [&] {
    return next_of<append_lists>(immediate, count, lists, signal, wait_count, waits);
  };
  return run_hook([&] { return runtime().lists.append_lists(call, span_of(lists, count), in_driver); });
}

ze_result_t append_lists_with_parameters(List immediate, std::uint32_t count, List* lists, const void* chain,
                                         Event signal, std::uint32_t wait_count, Event* waits) {
  const Append call{"zeCommandListImmediateAppendCommandListsWithParameters", immediate,
                    signals_of(signal, wait_count, waits)};
  const auto in_driver = [&] {
    return next_of<append_lists_with_parameters>(immediate, count, lists, chain, signal, wait_count, waits);
  };
  return run_hook([&] { return runtime().lists.append_lists(call, span_of(lists, count), in_driver); });
}

ze_result_t append_barrier(List list, Event signal, std::uint32_t count, Event* waits) {
  Signals signals = signals_of(signal, count, waits);
  // Given events to wait for, a barrier need not wait for anything else.
  signals.is_barrier = count == 0;
  return append({.list = list, .signals = signals},
                [&] { return next::append_barrier(list, signal, count, waits); });
}

// Any other append. It is work in flight all the same, though the layer learns nothing from its event.
template <std::size_t Position, typename... Rest>
NextFunction<ze_result_t (*)(List, Rest...)> next_append;

template <std::size_t Position, typename... Rest>
void hook_plain_append(const HookTable& table, Entry<ze_result_t (*)(List, Rest...)> entry) {
  const auto hook = [](List list, Rest... rest) {
    return append({.list = list}, [&] { return next_append<Position, Rest...>(list, rest...); });
  };
  table.hook(entry, hook, next_append<Position, Rest...>);
}

}  // namespace

ZEMEM_HOOK_TABLE(CommandList) {
  using Table = ze_command_list_dditable_t;
  table.hook(ZEMEM_ENTRY(Table, pfnCreate), create_list, next::create_list);
  table.hook<create_immediate>(ZEMEM_ENTRY(Table, pfnCreateImmediate));
  table.hook(ZEMEM_ENTRY(Table, pfnDestroy), destroy_list, next::destroy_list);
  table.hook(ZEMEM_ENTRY(Table, pfnReset), reset_list, next::reset_list);
  table.keep(ZEMEM_ENTRY(Table, pfnClose), next::close_list);
  table.hook(Entry<newer::ListHostSynchronize>{28, 6}, synchronize_list, next::synchronize_list);
  table.hook<append_lists_with_parameters>(Entry<newer::AppendListsWithParameters>{40, 16});
  table.hook(ZEMEM_ENTRY(Table, pfnAppendBarrier), append_barrier, next::append_barrier);

#define ZEMEM_PLAIN_APPEND(member) \
  hook_plain_append<offsetof(Table, member) / sizeof(void*)>(table, ZEMEM_ENTRY(Table, member))
  ZEMEM_PLAIN_APPEND(pfnAppendMemoryRangesBarrier);
  ZEMEM_PLAIN_APPEND(pfnAppendImageCopy);
  ZEMEM_PLAIN_APPEND(pfnAppendImageCopyRegion);
  ZEMEM_PLAIN_APPEND(pfnAppendMemoryPrefetch);
  ZEMEM_PLAIN_APPEND(pfnAppendSignalEvent);
  ZEMEM_PLAIN_APPEND(pfnAppendWaitOnEvents);
  ZEMEM_PLAIN_APPEND(pfnAppendEventReset);
#undef ZEMEM_PLAIN_APPEND
  hook_plain_append<34>(table, Entry<newer::AppendSemaphores>{34, 12});
  hook_plain_append<35>(table, Entry<newer::AppendSemaphores>{35, 12});
  hook_plain_append<50>(table, Entry<newer::AppendGraph>{50, 17});
  hook_plain_append<51>(table, Entry<newer::AppendHostFunction>{51, 17});

  hook_copies(table);
  hook_image_copies(table);
  hook_launches(table);
}

ZEMEM_HOOK_TABLE(CommandListExp) {
  table.hook<clone_list>(Entry<newer::CloneList>{0, 9});
  table.hook<append_lists>(Entry<newer::AppendLists>{1, 9});
  table.hook<update_commands>(Entry<newer::UpdateCommands>{3, 9});
  table.hook<update_kernels>(Entry<newer::UpdateKernels>{7, 10});
}

}  // namespace zemem
