// The life of command lists and queues: the CommandList, CommandListExp, CommandQueue and Event tables.
#include "intercept/appending.hpp"

namespace zemem {
namespace {

using newer::Event;
using newer::Kernel;
using newer::List;
using Queue = ze_command_queue_handle_t;

// Only a pooled block's blocking free, and full mode's, need to wait for work.
bool needs_lane(const ze_command_queue_desc_t* desc) {
  return (layer().is_pooling || layer().is_full) && desc != nullptr &&
         desc->mode != ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
}

// A list that the layer cannot keep track of is not given to the program.
template <typename MakeRecord>
ze_result_t track_list(ze_result_t created, List* list, MakeRecord make_record) {
  if (created != ZE_RESULT_SUCCESS) return created;
  Layer& state = layer();
  const bool is_tracked = best_effort([&] {
    const ListRecord record = make_record();
    state.lists.add(*list, record);
    if (!record.lane) return;
    state.work.add(*list, record.lane);
    if (record.lane->append_mutex() != nullptr) state.has_guarded_lists = true;
  });
  if (is_tracked) return created;
  state.lists.destroy(*list, [&] { return next::destroy_list(*list); });
  return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                        const ze_command_list_desc_t* desc, List* list) {
  return run_hook([&] {
    return track_list(next::create_list(context, device, desc, list), list, [&] {
      return ListRecord{&layer().drivers.of(context), nullptr,
                        layer().is_full ? std::optional(ListHistory{}) : std::nullopt};
    });
  });
}

ze_result_t create_immediate(ze_context_handle_t context, ze_device_handle_t device,
                             const ze_command_queue_desc_t* desc, List* list) {
  return run_hook([&] {
    return track_list(next_of<create_immediate>(context, device, desc, list), list, [&] {
      return ListRecord{&layer().drivers.of(context),
                        needs_lane(desc) ? std::make_shared<Lane>(context, *list) : nullptr};
    });
  });
}

ze_result_t clone_list(List list, List* clone) {
  return run_hook([&] {
    const ListRecord* original = layer().lists.find(list);
    const ze_result_t result = next_of<clone_list>(list, clone);
    return original == nullptr ? result : track_list(result, clone, [&] {
      return ListRecord{original->driver, nullptr, original->history};
    });
  });
}

ze_result_t destroy_list(List list) {
  return run_hook([&] {
    return layer().lists.destroy(
        list, [&] { return layer().work.destroy(list, [&] { return next::destroy_list(list); }); });
  });
}

ze_result_t reset_list(List list) {
  ListRecord* record = record_for_append(list);
  const ze_result_t result = append_in_turn(record, [&] { return next::reset_list(list); });
  if (result == ZE_RESULT_SUCCESS && record != nullptr && record->history) record->history->clear();
  return result;
}

// A change can replace kernels and their arguments, but not the operands of a copy.
ze_result_t after_update(List list, ze_result_t result) {
  ListRecord* record = result == ZE_RESULT_SUCCESS ? record_for_append(list) : nullptr;
  if (record != nullptr && record->history) record->history->forget_arguments();
  return result;
}

ze_result_t update_commands(List list, const void* desc) {
  return after_update(list, next_of<update_commands>(list, desc));
}

ze_result_t update_kernels(List list, std::uint32_t count, std::uint64_t* commands, Kernel* kernels) {
  return after_update(list, next_of<update_kernels>(list, count, commands, kernels));
}

template <typename InDriver>
ze_result_t run_lists(std::string_view function, std::uint32_t count, const List* lists, InDriver in_driver) {
  layer().submissions.note();
  if (!layer().is_full || lists == nullptr) return in_driver();
  return run_hook([&] {
    bool may_run = true;
    for (List list : std::span(lists, count)) {
      const ListRecord* record = layer().lists.find(list);
      if (record != nullptr && record->history)
        may_run &= record->history->check(function, layer().reporting);
    }
    return may_run ? in_driver() : ZE_RESULT_ERROR_INVALID_ARGUMENT;
  });
}

ze_result_t execute(Queue queue, std::uint32_t count, List* lists, ze_fence_handle_t fence) {
  return run_lists("zeCommandQueueExecuteCommandLists", count, lists,
                   [&] { return next::execute(queue, count, lists, fence); });
}

ze_result_t append_lists(List immediate, std::uint32_t count, List* lists, Event signal,
                         std::uint32_t wait_count, Event* waits) {
  return run_lists("zeCommandListImmediateAppendCommandListsExp", count, lists,
                   [&] { return next_of<append_lists>(immediate, count, lists, signal, wait_count, waits); });
}

ze_result_t append_lists_with_parameters(List immediate, std::uint32_t count, List* lists, const void* chain,
                                         Event signal, std::uint32_t wait_count, Event* waits) {
  return run_lists("zeCommandListImmediateAppendCommandListsWithParameters", count, lists, [&] {
    return next_of<append_lists_with_parameters>(immediate, count, lists, chain, signal, wait_count, waits);
  });
}

ze_result_t create_queue(ze_context_handle_t context, ze_device_handle_t device,
                         const ze_command_queue_desc_t* desc, Queue* queue) {
  const ze_result_t result = next::create_queue(context, device, desc, queue);
  if (result != ZE_RESULT_SUCCESS || !needs_lane(desc)) return result;
  if (best_effort([&] { layer().work.add(*queue, std::make_shared<Lane>(context, *queue)); })) return result;
  next::destroy_queue(*queue);
  return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

ze_result_t destroy_queue(Queue queue) {
  return run_hook([&] { return layer().work.destroy(queue, [&] { return next::destroy_queue(queue); }); });
}

// An append that names no memory. It is still noted, and takes its turn with a blocking free's barrier.
template <std::size_t Position, typename... Rest>
NextFunction<ze_result_t (*)(List, Rest...)> next_append;

template <std::size_t Position, typename... Rest>
void hook_plain_append(const HookTable& table, Entry<ze_result_t (*)(List, Rest...)> entry) {
  table.hook(
      entry,
      [](List list, Rest... rest) {
        return append_in_turn(record_for_append(list),
                              [&] { return next_append<Position, Rest...>(list, rest...); });
      },
      next_append<Position, Rest...>);
}

}  // namespace

ZEMEM_HOOK_TABLE(CommandList) {
  using Table = ze_command_list_dditable_t;
  table.hook(ZEMEM_ENTRY(Table, pfnCreate), create_list, next::create_list);
  table.hook<create_immediate>(ZEMEM_ENTRY(Table, pfnCreateImmediate));
  table.hook(ZEMEM_ENTRY(Table, pfnDestroy), destroy_list, next::destroy_list);
  table.hook(ZEMEM_ENTRY(Table, pfnReset), reset_list, next::reset_list);
  table.keep(ZEMEM_ENTRY(Table, pfnClose), next::close_list);
  table.keep(Entry<newer::ListHostSynchronize>{28, 6}, next::synchronize_list);
  table.hook<append_lists_with_parameters>(Entry<newer::AppendListsWithParameters>{40, 16});

  table.hook(
      ZEMEM_ENTRY(Table, pfnAppendBarrier),
      [](List list, Event signal, std::uint32_t count, Event* waits) {
        return append_in_turn(record_for_append(list),
                              [&] { return next::append_barrier(list, signal, count, waits); });
      },
      next::append_barrier);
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
  hook_plain_append<50>(table, Entry<newer::AppendGraph>{50, 17});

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

ZEMEM_HOOK_TABLE(CommandQueue) {
  using Table = ze_command_queue_dditable_t;
  table.hook(ZEMEM_ENTRY(Table, pfnCreate), create_queue, next::create_queue);
  table.hook(ZEMEM_ENTRY(Table, pfnDestroy), destroy_queue, next::destroy_queue);
  table.hook(ZEMEM_ENTRY(Table, pfnExecuteCommandLists), execute, next::execute);
  table.keep(ZEMEM_ENTRY(Table, pfnSynchronize), next::synchronize_queue);
}

ZEMEM_HOOK_TABLE(EventPool) {
  table.keep(ZEMEM_ENTRY(ze_event_pool_dditable_t, pfnCreate), next::create_event_pool);
  table.keep(ZEMEM_ENTRY(ze_event_pool_dditable_t, pfnDestroy), next::destroy_event_pool);
}

ZEMEM_HOOK_TABLE(Event) {
  table.keep(ZEMEM_ENTRY(ze_event_dditable_t, pfnCreate), next::create_event);
  table.keep(ZEMEM_ENTRY(ze_event_dditable_t, pfnDestroy), next::destroy_event);
  table.keep(ZEMEM_ENTRY(ze_event_dditable_t, pfnHostSynchronize), next::synchronize_event);
}

}  // namespace zemem
