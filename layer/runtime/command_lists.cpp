#include "runtime/command_lists.hpp"

namespace zemem {
namespace {

QueueDescription describe_queue(const Driver& driver, ze_context_handle_t context, ze_device_handle_t device,
                                const ze_command_queue_desc_t& desc) {
  return {.driver = &driver.facts,
          .context = context,
          .device = device,
          .is_synchronous = desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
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
    Driver& driver = drivers_.of(context);
    if (find_in_chain(desc->pNext, newer::mutable_list_type) != nullptr)
      driver.block_calls.expect_mutable_arguments();
    return ListRecord{
        .driver = &driver,
        .history = services_.checks.follows_every_use ? std::optional(ListHistory{}) : std::nullopt,
        .context = context,
        .device = device,
        .ordinal = desc->commandQueueGroupOrdinal,
        .commands = RecordedCommands((desc->flags & newer::in_order_list_flag) != 0),
        .is_cloneable = (desc->flags & newer::cloneable_list_flag) != 0};
  });
}

ze_result_t CommandLists::create_immediate(ze_context_handle_t context, ze_device_handle_t device,
                                           const ze_command_queue_desc_t* desc, List* list,
                                           DriverCall create) {
  return track({"zeCommandListCreateImmediate", device}, create, list, [&] {
    Driver& driver = drivers_.of(context);
    QueueDescription description = describe_queue(driver, context, device, *desc);
    description.list = *list;
    description.is_in_order = (desc->flags & newer::in_order_flag) != 0;
    return ListRecord{.driver = &driver,
                      .immediate = services_.work.add(description),
                      .context = context,
                      .device = device,
                      .ordinal = desc->ordinal,
                      .commands = RecordedCommands()};
  });
}

ze_result_t CommandLists::clone(List original, List* clone, DriverCall create) {
  ListRecord* record = lists_.find(original);
  if (record == nullptr) return create();
  return track({"zeCommandListCreateCloneExp", record->device}, create, clone, [&] {
    record->commands.share();
    ListRecord copy = *record;
    if (copy.operands) copy.inherited_operands.push_back(std::exchange(copy.operands, nullptr));
    return copy;
  });
}

ze_result_t CommandLists::destroy(List list) {
  services_.work.destroy_abandoned(nullptr);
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
  return tracked != nullptr ? (*tracked)->description.device : nullptr;
}

ze_result_t CommandLists::reset(List list) {
  ListRecord* record = lists_.find(list);
  if (record == nullptr) return next::reset_list(list);
  if (record->immediate) {
    // The reset restarts the list's counter, and after that a marker could not prove that earlier work has
    // ended.
    synchronize(list, [&] { return next::synchronize_list(list, 0); });
    const std::lock_guard access(record->immediate->call_mutex);
    return next::reset_list(list);
  }
  const ze_result_t result = next::reset_list(list);
  if (result != ZE_RESULT_SUCCESS) return result;
  if (record->history) record->history->clear();
  record->commands.clear();
  record->has_waits = false;
  record->inherited_operands.clear();
  if (record->is_cloneable) record->operands.reset();
  return result;
}

ze_result_t CommandLists::synchronize(List list, DriverCall in_driver) {
  const ListRecord* record = lists_.find(list);
  return record != nullptr && record->immediate ? services_.work.synchronize(*record->immediate, in_driver)
                                                : in_driver();
}

ze_result_t CommandLists::create_queue(ze_context_handle_t context, ze_device_handle_t device,
                                       const ze_command_queue_desc_t* desc, Queue* queue) {
  return calls_.create(ObjectKind::queue, {"zeCommandQueueCreate", device}, queue, [&] {
    const ze_result_t result = next::create_queue(context, device, desc, queue);
    if (result != ZE_RESULT_SUCCESS) return result;
    const bool is_tracked = best_effort([&] {
      QueueDescription description = describe_queue(drivers_.of(context), context, device, *desc);
      description.queue = *queue;
      queues_.add(*queue, services_.work.add(description));
    });
    if (is_tracked) return result;
    next::destroy_queue(*queue);
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  });
}

ze_result_t CommandLists::destroy(Queue queue) {
  const auto in_driver = [&] { return next::destroy_queue(queue); };
  return queues_.destroy(queue, [&](const QueueRef* tracked) {
    return calls_.destroy(ObjectKind::queue, queue, [&] {
      if (tracked == nullptr) return in_driver();
      bool is_abandoned = false;
      best_effort([&] { is_abandoned = services_.work.abandon_if_busy(*tracked); });
      return is_abandoned ? ZE_RESULT_SUCCESS : services_.work.destroy(*tracked, in_driver);
    });
  });
}

ze_result_t CommandLists::execute(Queue queue, std::span<const List> lists, ze_fence_handle_t fence,
                                  FunctionRef<ze_result_t(ze_fence_handle_t)> in_driver) {
  constexpr std::string_view function = "zeCommandQueueExecuteCommandLists";
  const auto recordings = prepare_run(function, lists);
  if (!recordings) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  const QueueRef* tracked = queues_.find(queue);
  if (tracked == nullptr) return in_driver(fence);
  calls_.note_submission(function);
  return calls_.make_once({function, (*tracked)->description.device},
                          [&] { return services_.work.execute(**tracked, *recordings, fence, in_driver); });
}

ze_result_t CommandLists::synchronize(Queue queue, DriverCall in_driver) {
  const QueueRef* tracked = queues_.find(queue);
  return tracked != nullptr ? services_.work.synchronize(**tracked, in_driver) : in_driver();
}

std::optional<std::vector<RecordingRef>> CommandLists::prepare_run(std::string_view function,
                                                                   std::span<const List> lists) {
  std::vector<RecordingRef> recordings;
  bool are_sound = true;
  for (List list : lists) {
    ListRecord* record = lists_.find(list);
    const RecordingRef recording = record != nullptr ? record->commands.share() : nullptr;
    if (recording) recordings.push_back(recording);
    if (record == nullptr || (recording && recording->is_incomplete))
      recordings.push_back(
          std::make_shared<Recording>(Recording{.commands = {{"", {}, MemoryUse::unknown()}}}));
    if (record != nullptr && record->history)
      are_sound &= record->history->check(function, services_.diagnostics);
  }
  return are_sound ? std::optional(std::move(recordings)) : std::nullopt;
}

Driver* CommandLists::driver_of(const Append& call, const ListRecord* record) const {
  if (call.driver != nullptr) return call.driver;
  return record != nullptr ? record->driver : drivers_.only();
}

Command CommandLists::make_command(const Append& call, const MemoryUse& memory, bool needs_stack) const {
  Command command(call.function, call.signals, memory);
  command.has_stack = needs_stack;
  if (needs_stack) command.appended_at = services_.diagnostics.capture_submission();
  return command;
}

ze_result_t CommandLists::record(const Append& call, ListRecord& list, const MemoryUse& memory,
                                 bool needs_stack, DriverCall in_driver) {
  Recording& recording = list.commands.edit();
  if (call.signals.signal != nullptr) services_.work.note_recorded_signal(call.signals.signal);
  const ze_result_t result = in_driver();
  const auto add = [&] {
    if (needs_stack || services_.checks.follows_order || !recording.merge(call.signals, memory))
      recording.add(make_command(call, memory, needs_stack));
  };
  if (result != ZE_RESULT_SUCCESS || best_effort(add)) return result;
  recording.is_incomplete = true;
  services_.work.distrust(call.signals.signal);
  return result;
}

ze_result_t CommandLists::submit(const Append& call, ListRecord* list, const MemoryUse& memory,
                                 DriverCall in_driver, WorkModel::Lists lists,
                                 std::array<Address, 2> operands) {
  const CallTrace::Timer timer(services_.trace, call.function);
  WorkModel& work = services_.work;
  ze_result_t result{};
  if (list == nullptr) {
    work.distrust(call.signals.signal);
    result = work.let_driver_append(in_driver);
    if (result == ZE_RESULT_SUCCESS) work.add_to_every_list(lists.empty() ? memory : MemoryUse::unknown());
  } else {
    const bool needs_stack = services_.in_flight.needs_stack(call.signals, memory, list->has_waits);
    list->has_waits |= !call.signals.waits.empty();
    if (list->immediate) calls_.note_submission(call.function);
    result = list->immediate
                 ? work.append(*list->immediate, make_command(call, memory, needs_stack), lists, in_driver)
                 : record(call, *list, memory, needs_stack, in_driver);
  }
  if (DriverCalls::is_failure(result)) [[unlikely]]
    calls_.explain({call.function, device_of(call.list), operands}, result, Attempts::one);
  return result;
}

ze_result_t CommandLists::append(const Append& call, Describe describe, DriverCall in_driver) {
  ListRecord* record = lists_.find(call.list);
  Driver* driver = driver_of(call, record);
  if (driver == nullptr) return submit(call, record, MemoryUse::unknown(), in_driver);
  CommandCheck::Scope scope{.followed = driver->followed_blocks()};
  if (VirtualRanges& ranges = driver->handle_memory.virtual_ranges(); ranges.is_in_use())
    scope.virtual_ranges = &ranges;
  if (driver->carved.is_in_use() && services_.checks.finds_mistakes) scope.carved = &driver->carved;
  if (record != nullptr) {
    if (record->history) scope.history = &*record->history;
    if (services_.checks.follows_order) scope.transfers_in = record->context;
    if (drivers_.has_had_several_contexts()) scope.context = record->context;
  }
  MemoryUse of_unknown_list;
  MemoryUse& memory = record != nullptr ? record->appending : of_unknown_list;
  memory.clear();
  CommandCheck check(call.function, driver->heap, services_.work.progress(), services_.diagnostics, scope,
                     memory);
  describe(check);
  const ze_result_t result = check.is_refused()
                                 ? ZE_RESULT_ERROR_INVALID_ARGUMENT
                                 : submit(call, record, memory, in_driver, {}, check.operands());
  services_.trace.add_append(call.function, call.list, result);
  if (result == ZE_RESULT_SUCCESS) best_effort([&] { check.record(); });
  return result;
}

ze_result_t CommandLists::append(const Append& call, Describe describe, Workaround instead,
                                 DriverCall in_driver) {
  ListRecord* record = lists_.find(call.list);
  if (record == nullptr) return append(call, describe, in_driver);
  if (!record->operands) {
    record->operands = std::make_shared<PooledOperands>(
        record->driver->provider, record->driver->heap, services_.diagnostics, record->context,
        record->driver->facts.find(record->device), record->ordinal, record->is_cloneable);
  }
  return append(call, describe, [&] {
    const std::optional<ze_result_t> result = instead(*record->operands);
    return result ? *result : in_driver();
  });
}

ze_result_t CommandLists::append_lists(const Append& call, std::span<const List> lists,
                                       DriverCall in_driver) {
  const auto recordings = prepare_run(call.function, lists);
  return recordings ? submit(call, lists_.find(call.list), {}, in_driver, *recordings)
                    : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t CommandLists::append_advice(const Append& call, Address address, DriverCall in_driver) {
  ListRecord* record = lists_.find(call.list);
  const auto submit_it = [&] { return submit(call, record, {}, in_driver); };
  Driver* driver = driver_of(call, record);
  return driver == nullptr ? submit_it() : driver->block_calls.advise(address, submit_it);
}

ze_result_t CommandLists::begin_capture(List list, newer::Graph graph, DriverCall in_driver) {
  const ListRecord* record = lists_.find(list);
  return services_.work.begin_capture(list, record != nullptr ? record->immediate.get() : nullptr, graph,
                                      in_driver);
}

// The driver also appends to each list that the graph forks to. Those lists all join this one again, so one
// command on this list represents them all.
ze_result_t CommandLists::append_graph(const Append& call, newer::ExecutableGraph graph,
                                       DriverCall in_driver) {
  ListRecord* record = lists_.find(call.list);
  const auto replay = [&] { return services_.work.let_driver_append(in_driver); };
  return submit(call, record, services_.work.use_of_graph(graph),
                record != nullptr ? DriverCall(replay) : in_driver);
}

// The program's callbacks may append to any list, so no list's `call_mutex` is held during the visit. Even a
// visit that fails may have appended some commands.
ze_result_t CommandLists::append_again(const Append& call, const MemoryUse& memory, DriverCall visit) {
  const ze_result_t result = services_.work.let_driver_append(visit);
  append(call, memory, [] { return ZE_RESULT_SUCCESS; });
  return result;
}

ze_result_t CommandLists::visit(newer::Graph graph, const newer::VisitDesc* desc, DriverCall in_driver) {
  if (desc == nullptr || desc->default_operation != newer::VisitDefault::append_again) return in_driver();
  return append_again({"zeGraphVisitExt", desc->target}, services_.work.use_of_graph(graph), in_driver);
}

ze_result_t CommandLists::visit(List list, const newer::VisitDesc* desc, DriverCall in_driver) {
  if (desc == nullptr || desc->default_operation != newer::VisitDefault::append_again) return in_driver();
  ListRecord* source = lists_.find(list);
  const RecordingRef recording = source != nullptr ? source->commands.share() : nullptr;
  MemoryUse memory = recording && !recording->is_incomplete ? MemoryUse{} : MemoryUse::unknown();
  for (const Command& command : recording ? std::span(recording->commands) : std::span<const Command>{}) {
    memory.add(command.memory);
    services_.work.distrust(command.signal);
    services_.work.distrust(command.resets);
  }
  for (NamedBlock& block : memory.blocks) block.role = Role::possible;
  return append_again({"zeCommandListVisitExt", desc->target != nullptr ? desc->target : list}, memory,
                      in_driver);
}

}  // namespace zemem
