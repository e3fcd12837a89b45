#include "runtime/command_lists.hpp"

namespace zemem {
namespace {

TrackedQueue::Description describe_queue(ze_context_handle_t context, ze_device_handle_t device,
                                         const ze_command_queue_desc_t& desc) {
  return {
      .context = context, .device = device, .is_synchronous = desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
}

}  // namespace

ze_result_t CommandLists::track(const CallFacts& call, DriverCall create, List* list,
                                FunctionRef<ListRecord()> make_record) {
  return calls_.create(ObjectKind::list, call, list, [&] {
    const ze_result_t result = create();
    if (result != ZE_RESULT_SUCCESS || best_effort([&] { lists_.add(*list, make_record()); })) return result;
    next::destroy_list(*list);
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  });
}

ze_result_t CommandLists::create_list(ze_context_handle_t context, ze_device_handle_t device,
                                      const ze_command_list_desc_t* desc, List* list, DriverCall create) {
  return track({"zeCommandListCreate", device}, create, list, [&] {
    return ListRecord{.driver = &drivers_.of(context),
                      .history = keeps_history_ ? std::optional(ListHistory{}) : std::nullopt,
                      .context = context,
                      .device = device,
                      .order = {(desc->flags & newer::in_order_list_flag) != 0},
                      .ordinal = desc->commandQueueGroupOrdinal};
  });
}

ze_result_t CommandLists::create_immediate(ze_context_handle_t context, ze_device_handle_t device,
                                           const ze_command_queue_desc_t* desc, List* list,
                                           DriverCall create) {
  return track({"zeCommandListCreateImmediate", device}, create, list, [&] {
    TrackedQueue::Description description = describe_queue(context, device, *desc);
    description.list = *list;
    description.is_in_order = (desc->flags & newer::in_order_flag) != 0;
    has_immediate_lists_.set(true);
    look_at_every_append();
    return ListRecord{.driver = &drivers_.of(context),
                      .immediate = services_.work.add(description),
                      .context = context,
                      .device = device,
                      .order = {description.is_in_order},
                      .ordinal = desc->ordinal};
  });
}

ze_result_t CommandLists::clone(List original, List* clone, DriverCall create) {
  const ListRecord* record = lists_.find(original);
  if (record == nullptr) return create();
  return track({"zeCommandListCreateCloneExp", record->device}, create, clone, [&] {
    ListRecord copy = *record;
    copy.order.restart();
    return copy;
  });
}

ze_result_t CommandLists::destroy(List list) {
  const auto in_driver = [&] {
    return calls_.destroy(ObjectKind::list, list, [&] { return next::destroy_list(list); });
  };
  return lists_.destroy(list, [&](const ListRecord* record) {
    return record != nullptr && record->immediate ? services_.work.destroy(record->immediate, in_driver)
                                                  : in_driver();
  });
}

ze_device_handle_t CommandLists::device_of(List list) {
  const ListRecord* record = lists_.find(list);
  return record != nullptr ? record->device : nullptr;
}

ze_device_handle_t CommandLists::device_of(Queue queue) {
  const QueueRef* tracked = queues_.find(queue);
  return tracked != nullptr ? (*tracked)->description().device : nullptr;
}

ze_result_t CommandLists::reset(List list) {
  ListRecord* record = record_of(list);
  std::unique_lock<std::mutex> turn;
  if (record != nullptr && record->immediate) turn = std::unique_lock(record->immediate->append_mutex());
  const ze_result_t result = next::reset_list(list);
  if (result != ZE_RESULT_SUCCESS || record == nullptr) return result;
  if (record->history) record->history->clear();
  record->order.restart();
  return result;
}

// For a command that is no submission of its own, so that the layer cannot tell when it runs.
void CommandLists::note_untracked_signal(const void* signal) {
  if (signal != nullptr) services_.work.distrust_signal(signal, WorkTracker::Until::destroyed);
}

ze_result_t CommandLists::update(List list, DriverCall in_driver, ze_event_handle_t signal) {
  note_untracked_signal(signal);
  const ze_result_t result = in_driver();
  ListRecord* record = result == ZE_RESULT_SUCCESS ? record_of(list) : nullptr;
  if (record == nullptr) return result;
  if (record->history) record->history->forget_arguments();
  record->order.restart();
  return result;
}

ze_result_t CommandLists::synchronize(List list, DriverCall in_driver) {
  const ListRecord* record = record_of(list);
  return record != nullptr && record->immediate ? services_.work.synchronize(record->immediate, in_driver)
                                                : in_driver();
}

ze_result_t CommandLists::create_queue(ze_context_handle_t context, ze_device_handle_t device,
                                       const ze_command_queue_desc_t* desc, Queue* queue) {
  return calls_.create(ObjectKind::queue, {"zeCommandQueueCreate", device}, queue, [&] {
    const ze_result_t result = next::create_queue(context, device, desc, queue);
    if (result != ZE_RESULT_SUCCESS) return result;
    TrackedQueue::Description description = describe_queue(context, device, *desc);
    description.queue = *queue;
    if (best_effort([&] { queues_.add(*queue, services_.work.add(description)); })) return result;
    next::destroy_queue(*queue);
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  });
}

ze_result_t CommandLists::destroy(Queue queue) {
  const auto in_driver = [&] {
    return calls_.destroy(ObjectKind::queue, queue, [&] { return next::destroy_queue(queue); });
  };
  return queues_.destroy(queue, [&](const QueueRef* tracked) {
    return tracked != nullptr ? services_.work.destroy(*tracked, in_driver) : in_driver();
  });
}

ze_result_t CommandLists::execute(Queue queue, std::span<const List> lists, ze_fence_handle_t fence,
                                  DriverCall in_driver) {
  constexpr std::string_view function = "zeCommandQueueExecuteCommandLists";
  if (!may_run(function, lists)) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  const QueueRef* tracked = queues_.find(queue);
  if (tracked == nullptr) return in_driver();
  calls_.note_submission(function);
  Submission submission;
  const ze_result_t result = calls_.make_once({function, (*tracked)->description().device}, [&] {
    return services_.in_flight.observe(
        *tracked, submission, [&] { return services_.work.submit(*tracked, {.signal = fence}, in_driver); });
  });
  if (result == ZE_RESULT_SUCCESS) note_run(lists, *tracked, submission);
  return result;
}

void CommandLists::note_run(std::span<const List> lists, const QueueRef& queue, Submission submission) {
  if (!needs_records()) return;
  submission.queue = queue;
  submission.is_alone &= lists.size() == 1;
  for (List list : lists) {
    if (const ListRecord* record = lists_.find(list)) services_.in_flight.add(record->order, submission);
  }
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

ze_result_t CommandLists::submit(const Append& call, ListRecord* record, const CommandCheck* check,
                                 DriverCall in_driver, std::span<const List> lists) {
  const CallTrace::Timer timer(services_.trace, call.function);
  InFlight& in_flight = services_.in_flight;
  if (record == nullptr && call.driver != nullptr && needs_records()) {
    in_flight.lose_count();
    if (has_immediate_lists_.get()) services_.work.lose_sight_of_lists();
  }
  std::span<const NamedBlock> blocks;
  if (record != nullptr && check != nullptr && !check->blocks().empty() &&
      in_flight.follows(record->order, record->immediate, call.signals))
    blocks = check->blocks();
  Submission submission;
  ze_result_t result{};
  if (record != nullptr && record->immediate) {
    calls_.note_submission(call.function);
    result = in_flight.observe(record->immediate, submission, [&] {
      return services_.work.submit(record->immediate, call.signals, in_driver);
    });
  } else {
    note_untracked_signal(call.signals.signal);
    result = in_driver();
  }
  if (DriverCalls::is_failure(result)) [[unlikely]] {
    calls_.explain({call.function, device_of(call.list),
                    check != nullptr ? check->operands() : std::array<Address, 2>{}},
                   result, Attempts::one);
  } else if (record != nullptr) {
    in_flight.add(record->order, {call.function, call.list, call.signals, record->immediate, submission},
                  blocks, record->driver->heap.tracker());
    if (!lists.empty() && record->immediate) note_run(lists, record->immediate, submission);
  }
  return result;
}

ze_result_t CommandLists::append(const Append& call, FunctionRef<void(CommandCheck&)> describe,
                                 DriverCall in_driver) {
  ListRecord* record = record_of(call);
  Driver* driver = driver_of(call, record);
  if (driver == nullptr) return submit(call, record, nullptr, in_driver);
  CommandCheck::Scope scope;
  if (VirtualRanges& ranges = driver->handle_memory.virtual_ranges(); ranges.is_in_use())
    scope.virtual_ranges = &ranges;
  if (record != nullptr) {
    if (record->history) scope.history = &*record->history;
    if (drivers_.has_had_several_contexts()) scope.context = record->context;
    scope.collects_blocks = keeps_history_ || !call.signals.waits.empty() || !record->order.gates.empty();
  }
  CommandCheck check(call.function, driver->heap.tracker(), services_.diagnostics, scope);
  describe(check);
  const ze_result_t result =
      check.is_refused() ? ZE_RESULT_ERROR_INVALID_ARGUMENT : submit(call, record, &check, in_driver);
  services_.trace.add_append(call.function, call.list, result);
  if (result == ZE_RESULT_SUCCESS) best_effort([&] { check.record(); });
  return result;
}

ze_result_t CommandLists::append(const Append& call, FunctionRef<void(CommandCheck&)> describe,
                                 Workaround instead, DriverCall in_driver) {
  ListRecord* record = lists_.find(call.list);
  if (record == nullptr) return append(call, describe, in_driver);
  if (!record->operands) {
    record->operands =
        std::make_shared<PooledOperands>(record->driver->heap, services_.diagnostics, record->context,
                                         record->driver->facts.find(record->device), record->ordinal);
  }
  return append(call, describe, [&] {
    const std::optional<ze_result_t> result = instead(*record->operands);
    return result ? *result : in_driver();
  });
}

ze_result_t CommandLists::append_lists(const Append& call, std::span<const List> lists,
                                       DriverCall in_driver) {
  return may_run(call.function, lists) ? submit(call, record_of(call), nullptr, in_driver, lists)
                                       : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t CommandLists::append_advice(const Append& call, Address address, DriverCall in_driver) {
  ListRecord* record = record_of(call);
  const auto submit_it = [&] { return submit(call, record, nullptr, in_driver); };
  Driver* driver = driver_of(call, record);
  return driver == nullptr ? submit_it() : driver->block_calls.advise(address, submit_it);
}

}  // namespace zemem
