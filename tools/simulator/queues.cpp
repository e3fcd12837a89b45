#include "simulator/queues.hpp"

#include <utility>

#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

ze_result_t create_queue(ze_context_handle_t /*context*/, ze_device_handle_t device,
                         const ze_command_queue_desc_t* desc, ze_command_queue_handle_t* handle) {
  if (state().call_fails()) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  return hand_out(handle, new Queue(device, *desc));
}

ze_result_t execute_lists(ze_command_queue_handle_t queue, std::uint32_t count,
                          ze_command_list_handle_t* lists, ze_fence_handle_t fence) {
  std::vector<Command> commands;
  for (auto* handle : std::span(lists, count)) {
    const List& list = object<List>(handle);
    if (list.immediate) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    commands.insert(commands.end(), list.commands.begin(), list.commands.end());
  }
  if (fence != nullptr) commands.emplace_back().signal = object<Signal>(fence);
  return object<Queue>(queue).submit(commands);
}

ze_result_t synchronize_queue(ze_command_queue_handle_t queue, std::uint64_t nanoseconds) {
  return object<Queue>(queue).synchronize(nanoseconds);
}

ze_result_t create_fence(ze_command_queue_handle_t /*queue*/, const ze_fence_desc_t* desc,
                         ze_fence_handle_t* handle) {
  return hand_out(handle, new Signal(std::make_shared<bool>((desc->flags & ZE_FENCE_FLAG_SIGNALED) != 0)));
}

struct EventPool {
  std::uint32_t capacity;
};

ze_result_t create_event_pool(ze_context_handle_t /*context*/, const ze_event_pool_desc_t* desc,
                              std::uint32_t /*device_count*/, ze_device_handle_t* /*devices*/,
                              ze_event_pool_handle_t* handle) {
  if (state().call_fails()) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  return hand_out(handle, new EventPool{desc->count});
}

ze_result_t create_event(ze_event_pool_handle_t pool, const ze_event_desc_t* desc,
                         ze_event_handle_t* handle) {
  if (desc->index >= object<EventPool>(pool).capacity) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  return hand_out(handle, new Signal(std::make_shared<bool>(false)));
}

template <typename Handle, bool value>
ze_result_t set_signal(Handle handle) {
  *object<Signal>(handle) = value;
  state().scheduler.advance();
  return ZE_RESULT_SUCCESS;
}

template <typename Handle>
ze_result_t await_signal(Handle handle, std::uint64_t nanoseconds) {
  return state().wait(nanoseconds, [signal = object<Signal>(handle)] { return *signal; });
}

template <typename Handle>
ze_result_t query_signal(Handle handle) {
  return *object<Signal>(handle) ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

}  // namespace

Queue::Queue(ze_device_handle_t device, const ze_command_queue_desc_t& desc)
    : engine_(state().config.one_engine ? object<Device>(device).root->engine : std::make_shared<Engine>()),
      progress_(std::make_shared<Progress>(Progress{&object<Device>(device)})),
      synchronous_(desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS) {}

ze_result_t Queue::submit(std::span<const Command> commands) {
  if (state().call_fails()) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  state().scheduler.submit(engine_, progress_, commands);
  return synchronous_ ? synchronize(UINT64_MAX) : ZE_RESULT_SUCCESS;
}

ze_result_t Queue::synchronize(std::uint64_t nanoseconds) {
  const auto progress = progress_;  // another thread may destroy the queue meanwhile
  const ze_result_t result = state().wait(nanoseconds, [&] { return progress->pending == 0; });
  return std::exchange(progress->faulted, false) ? ZE_RESULT_ERROR_DEVICE_LOST : result;
}

ze_result_t List::append(Command command, Events events) {
  if (events.signal != nullptr) command.signal = object<Signal>(events.signal);
  for (auto* event : std::span(events.waits, events.wait_count))
    command.waits.push_back(object<Signal>(event));
  if (immediate) return immediate->submit({&command, 1});
  commands.push_back(std::move(command));
  return ZE_RESULT_SUCCESS;
}

void fill_queue(Table table) {
  auto& queue = table.as<ze_command_queue_dditable_t>();
  queue.pfnCreate = entry<create_queue>;
  queue.pfnDestroy = entry<destroy<Queue, ze_command_queue_handle_t>>;
  queue.pfnExecuteCommandLists = entry<execute_lists>;
  queue.pfnSynchronize = entry<synchronize_queue>;
}

void fill_fence(Table table) {
  auto& fence = table.as<ze_fence_dditable_t>();
  fence.pfnCreate = entry<create_fence>;
  fence.pfnDestroy = entry<destroy<Signal, ze_fence_handle_t>>;
  fence.pfnHostSynchronize = entry<await_signal<ze_fence_handle_t>>;
  fence.pfnQueryStatus = entry<query_signal<ze_fence_handle_t>>;
  fence.pfnReset = entry<set_signal<ze_fence_handle_t, false>>;
}

void fill_event_pool(Table table) {
  table.as<ze_event_pool_dditable_t>().pfnCreate = entry<create_event_pool>;
  table.as<ze_event_pool_dditable_t>().pfnDestroy = entry<destroy<EventPool, ze_event_pool_handle_t>>;
}

void fill_event(Table table) {
  auto& event = table.as<ze_event_dditable_t>();
  event.pfnCreate = entry<create_event>;
  event.pfnDestroy = entry<destroy<Signal, ze_event_handle_t>>;
  event.pfnHostSignal = entry<set_signal<ze_event_handle_t, true>>;
  event.pfnHostReset = entry<set_signal<ze_event_handle_t, false>>;
  event.pfnHostSynchronize = entry<await_signal<ze_event_handle_t>>;
  event.pfnQueryStatus = entry<query_signal<ze_event_handle_t>>;
}

}  // namespace zemem::sim
