// The CommandList and CommandListExp tables, except for the commands that name memory.
#include "hooks/command_list.hpp"

namespace zemem {
namespace {

using newer::Event;
using newer::Kernel;
using newer::List;

auto facts_of(std::string_view function, List list) {
  return [=] { return CallFacts{function, runtime().lists.device_of(list)}; };
}

ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                        const ze_command_list_desc_t* desc, List* list) {
  const auto in_driver = [&] { return next::create_list(context, device, desc, list); };
  return run_hook([&] { return runtime().lists.create_list(context, device, desc, list, in_driver); });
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

ze_result_t reset_list(List list) {
  return explained(runtime().lists.reset(list), facts_of("zeCommandListReset", list));
}

ze_result_t close_list(List list) {
  return explained(next::close_list(list), facts_of("zeCommandListClose", list));
}

ze_result_t synchronize_list(List list, std::uint64_t timeout) {
  return explained(runtime().lists.synchronize(list, [&] { return next::synchronize_list(list, timeout); }),
                   facts_of("zeCommandListHostSynchronize", list));
}

ze_result_t next_command_id(List list, const newer::FlagsDesc* desc, std::uint64_t* id) {
  const auto in_driver = [&] { return next_of<next_command_id>(list, desc, id); };
  return run_hook([&] { return runtime().list_updates.name_next_command(list, id, in_driver); });
}

ze_result_t next_command_id_with_kernels(List list, const newer::FlagsDesc* desc, std::uint32_t count,
                                         Kernel* kernels, std::uint64_t* id) {
  const auto in_driver = [&] {
    return next_of<next_command_id_with_kernels>(list, desc, count, kernels, id);
  };
  return run_hook([&] { return runtime().list_updates.name_next_command(list, id, in_driver); });
}

ze_result_t update_commands(List list, const newer::FlagsDesc* desc) {
  const auto in_driver = [&] { return next_of<update_commands>(list, desc); };
  return run_hook([&] { return runtime().list_updates.set_arguments(list, desc, in_driver); });
}

ze_result_t update_kernels(List list, std::uint32_t count, std::uint64_t* commands, Kernel* kernels) {
  const auto in_driver = [&] { return next_of<update_kernels>(list, count, commands, kernels); };
  return run_hook(
      [&] { return runtime().list_updates.set_kernels(list, span_of(commands, count), kernels, in_driver); });
}

ze_result_t update_signal(List list, std::uint64_t command, Event signal) {
  const auto in_driver = [&] { return next_of<update_signal>(list, command, signal); };
  return run_hook([&] { return runtime().list_updates.set_signal(list, command, signal, in_driver); });
}

ze_result_t update_waits(List list, std::uint64_t command, std::uint32_t count, Event* waits) {
  const auto in_driver = [&] { return next_of<update_waits>(list, command, count, waits); };
  return run_hook(
      [&] { return runtime().list_updates.set_waits(list, command, span_of(waits, count), in_driver); });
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
  signals.holds_up_later = true;
  return append({"zeCommandListAppendBarrier", list, signals},
                [&] { return next::append_barrier(list, signal, count, waits); });
}

ze_result_t append_wait(List list, std::uint32_t count, Event* waits) {
  return append(
      {"zeCommandListAppendWaitOnEvents", list, {.waits = span_of(waits, count), .holds_up_later = true}},
      [&] { return next_of<append_wait>(list, count, waits); });
}

ze_result_t append_event_reset(List list, Event event) {
  return append({"zeCommandListAppendEventReset", list, {.resets = event}},
                [&] { return next_of<append_event_reset>(list, event); });
}

}  // namespace

ZEMEM_HOOK_TABLE(CommandList) {
  using Table = ze_command_list_dditable_t;
  table.hook(ZEMEM_ENTRY(Table, pfnCreate), create_list, next::create_list);
  table.hook<create_immediate>(ZEMEM_ENTRY(Table, pfnCreateImmediate));
  table.hook(ZEMEM_ENTRY(Table, pfnDestroy), destroy_list, next::destroy_list);
  table.hook(ZEMEM_ENTRY(Table, pfnReset), reset_list, next::reset_list);
  table.hook(ZEMEM_ENTRY(Table, pfnClose), close_list, next::close_list);
  table.hook(newer_entry::zeCommandListHostSynchronize, synchronize_list, next::synchronize_list);
  table.hook<append_lists_with_parameters>(
      newer_entry::zeCommandListImmediateAppendCommandListsWithParameters);
  table.hook(ZEMEM_ENTRY(Table, pfnAppendBarrier), append_barrier, next::append_barrier);

  table.hook<append_wait>(ZEMEM_ENTRY(Table, pfnAppendWaitOnEvents));
  table.hook<append_event_reset>(ZEMEM_ENTRY(Table, pfnAppendEventReset));

#define ZEMEM_PLAIN_APPEND(Verb, How) \
  hook_plain_append<"zeCommandListAppend" #Verb, Reach::How>(table, ZEMEM_ENTRY(Table, pfnAppend##Verb))
  ZEMEM_PLAIN_APPEND(MemoryRangesBarrier, none);
  ZEMEM_PLAIN_APPEND(ImageCopy, kernel);
  ZEMEM_PLAIN_APPEND(ImageCopyRegion, kernel);
  ZEMEM_PLAIN_APPEND(MemoryPrefetch, none);
  ZEMEM_PLAIN_APPEND(SignalEvent, none);
#undef ZEMEM_PLAIN_APPEND
#define ZEMEM_PLAIN_APPEND(function, How) \
  hook_plain_append<#function, Reach::How>(table, newer_entry::function)
  ZEMEM_PLAIN_APPEND(zeCommandListAppendSignalExternalSemaphoreExt, none);
  ZEMEM_PLAIN_APPEND(zeCommandListAppendWaitExternalSemaphoreExt, none);
  ZEMEM_PLAIN_APPEND(zeCommandListAppendHostFunction, kernel);
#undef ZEMEM_PLAIN_APPEND

  hook_graphs(table);
  hook_copies(table);
  hook_image_copies(table);
  hook_launches(table);
}

ZEMEM_HOOK_TABLE(CommandListExp) {
  table.hook<clone_list>(newer_entry::zeCommandListCreateCloneExp);
  table.hook<append_lists>(newer_entry::zeCommandListImmediateAppendCommandListsExp);
  table.hook<next_command_id>(newer_entry::zeCommandListGetNextCommandIdExp);
  table.hook<next_command_id_with_kernels>(newer_entry::zeCommandListGetNextCommandIdWithKernelsExp);
  table.hook<update_commands>(newer_entry::zeCommandListUpdateMutableCommandsExp);
  table.hook<update_signal>(newer_entry::zeCommandListUpdateMutableCommandSignalEventExp);
  table.hook<update_waits>(newer_entry::zeCommandListUpdateMutableCommandWaitEventsExp);
  table.hook<update_kernels>(newer_entry::zeCommandListUpdateMutableCommandKernelsExp);
}

}  // namespace zemem
