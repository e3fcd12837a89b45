#include "runtime/command_lists.hpp"

namespace zemem {
namespace {

TrackedQueue::Description describe_queue(ze_context_handle_t context, ze_device_handle_t device,
                                         const ze_command_queue_desc_t& desc) {
  return {
      .context = context, .device = device, .is_synchronous = desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
}

}  // namespace

ze_result_t CommandLists::track(ze_result_t created, List* list, FunctionRef<ListRecord()> make_record) {
  if (created != ZE_RESULT_SUCCESS || best_effort([&] { lists_.add(*list, make_record()); })) return created;
  next::destroy_list(*list);
  return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

ze_result_t CommandLists::create_list(ze_context_handle_t context, List* list, DriverCall create) {
  return track(create(), list, [&] {
    return ListRecord{&drivers_.of(context), nullptr,
                      keeps_history_ ? std::optional(ListHistory{}) : std::nullopt};
  });
}

ze_result_t CommandLists::create_immediate(ze_context_handle_t context, ze_device_handle_t device,
                                           const ze_command_queue_desc_t* desc, List* list,
                                           DriverCall create) {
  return track(create(), list, [&] {
    TrackedQueue::Description description = describe_queue(context, device, *desc);
    description.list = *list;
    description.is_in_order = (desc->flags & newer::in_order_flag) != 0;
    has_immediate_lists_.set(true);
    return ListRecord{&drivers_.of(context), services_.work.add(description)};
  });
}

ze_result_t CommandLists::clone(List original, List* clone, DriverCall create) {
  const ListRecord* record = lists_.find(original);
  return record == nullptr ? create() : track(create(), clone, [&] { return *record; });
}

ze_result_t CommandLists::destroy(List list) {
  const auto in_driver = [&] { return next::destroy_list(list); };
  return lists_.destroy(list, [&](const ListRecord* record) {
    return record != nullptr && record->immediate ? services_.work.destroy(record->immediate, in_driver)
                                                  : in_driver();
  });
}

ze_result_t CommandLists::reset(List list) {
  ListRecord* record = record_of(list);
  std::unique_lock<std::mutex> turn;
  if (record != nullptr && record->immediate) turn = std::unique_lock(record->immediate->append_mutex());
  const ze_result_t result = next::reset_list(list);
  if (result == ZE_RESULT_SUCCESS && record != nullptr && record->history) record->history->clear();
  return result;
}

ze_result_t CommandLists::update(List list, DriverCall in_driver) {
  const ze_result_t result = in_driver();
  ListRecord* record = result == ZE_RESULT_SUCCESS ? record_of(list) : nullptr;
  if (record != nullptr && record->history) record->history->forget_arguments();
  return result;
}

ze_result_t CommandLists::synchronize(List list, DriverCall in_driver) {
  const ListRecord* record = record_of(list);
  return record != nullptr && record->immediate ? services_.work.synchronize(record->immediate, in_driver)
                                                : in_driver();
}

ze_result_t CommandLists::create_queue(ze_context_handle_t context, ze_device_handle_t device,
                                       const ze_command_queue_desc_t* desc, Queue* queue) {
  const ze_result_t result = next::create_queue(context, device, desc, queue);
  if (result != ZE_RESULT_SUCCESS) return result;
  TrackedQueue::Description description = describe_queue(context, device, *desc);
  description.queue = *queue;
  if (best_effort([&] { queues_.add(*queue, services_.work.add(description)); })) return result;
  next::destroy_queue(*queue);
  return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

ze_result_t CommandLists::destroy(Queue queue) {
  const auto in_driver = [&] { return next::destroy_queue(queue); };
  return queues_.destroy(queue, [&](const QueueRef* tracked) {
    return tracked != nullptr ? services_.work.destroy(*tracked, in_driver) : in_driver();
  });
}

ze_result_t CommandLists::execute(Queue queue, std::span<const List> lists, ze_fence_handle_t fence,
                                  DriverCall in_driver) {
  if (!may_run("zeCommandQueueExecuteCommandLists", lists)) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  const QueueRef* tracked = queues_.find(queue);
  return tracked != nullptr ? services_.work.submit(*tracked, {.signal = fence}, in_driver) : in_driver();
}

ze_result_t CommandLists::synchronize(Queue queue, DriverCall in_driver) {
  const QueueRef* tracked = queues_.find(queue);
  return tracked != nullptr ? services_.work.synchronize(*tracked, in_driver) : in_driver();
}

bool CommandLists::may_run(std::string_view function, std::span<const List> lists) {
  if (!keeps_history_) return true;
  bool are_sound = true;
  for (List list : lists) {
    const ListRecord* record = lists_.find(list);
    if (record != nullptr && record->history)
      are_sound &= record->history->check(function, services_.diagnostics);
  }
  return are_sound;
}

Driver* CommandLists::driver_of(const Append& call, const ListRecord* record) const {
  if (call.driver != nullptr) return call.driver;
  return record != nullptr ? record->driver : drivers_.only();
}

ze_result_t CommandLists::submit(const Append& call, const ListRecord* record, DriverCall in_driver) {
  if (record != nullptr && record->immediate)
    return services_.work.submit(record->immediate, call.signals, in_driver);
  if (record == nullptr && call.driver != nullptr && has_immediate_lists_.get())
    services_.work.lose_sight_of_lists();
  return in_driver();
}

ze_result_t CommandLists::append(const Append& call, FunctionRef<void(CommandCheck&)> describe,
                                 DriverCall in_driver) {
  ListRecord* record = record_of(call.list);
  Driver* driver = driver_of(call, record);
  if (driver == nullptr) return in_driver();
  CommandCheck check(call.function, driver->heap.tracker(), services_.diagnostics,
                     record != nullptr && record->history ? &*record->history : nullptr);
  describe(check);
  const ze_result_t result =
      check.is_refused() ? ZE_RESULT_ERROR_INVALID_ARGUMENT : submit(call, record, in_driver);
  services_.trace.add_append(call.function, call.list, result);
  if (result == ZE_RESULT_SUCCESS) best_effort([&] { check.record(); });
  return result;
}

ze_result_t CommandLists::append_lists(const Append& call, std::span<const List> lists,
                                       DriverCall in_driver) {
  return may_run(call.function, lists) ? append(call, in_driver) : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t CommandLists::append_advice(const Append& call, Address address, DriverCall in_driver) {
  const ListRecord* record = record_of(call.list);
  const auto submit_it = [&] { return submit(call, record, in_driver); };
  Driver* driver = driver_of(call, record);
  return driver == nullptr ? submit_it() : driver->block_calls.advise(address, submit_it);
}

}  // namespace zemem
