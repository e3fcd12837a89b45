// Events and fences. The handle of either points to an EventRef.
#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

struct EventPool {
  ze_context_handle_t context;
  ze_event_pool_flags_t flags;
  std::uint32_t capacity;
  bool counter_based;
};

template <typename Handle>
Event& event_of(Handle handle) {
  return *object<EventRef>(handle);
}

ze_result_t create_fence(ze_command_queue_handle_t /*queue*/, const ze_fence_desc_t* desc,
                         ze_fence_handle_t* handle) {
  auto fence = std::make_shared<Event>();
  fence->signal->set = (desc->flags & ZE_FENCE_FLAG_SIGNALED) != 0;
  return hand_out(handle, new EventRef(std::move(fence)));
}

ze_result_t create_event_pool(ze_context_handle_t context, const ze_event_pool_desc_t* desc,
                              std::uint32_t /*device_count*/, ze_device_handle_t* /*devices*/,
                              ze_event_pool_handle_t* handle) {
  if (state().call_fails()) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  const bool counter_based =
      find_in_chain<newer::Node>(desc->pNext, newer::counter_based_pool_type) != nullptr;
  return hand_out(handle, new EventPool{context, desc->flags, desc->count, counter_based});
}

ze_result_t create_event(ze_event_pool_handle_t pool_handle, const ze_event_desc_t* desc,
                         ze_event_handle_t* handle) {
  const EventPool& pool = object<EventPool>(pool_handle);
  if (desc->index >= pool.capacity) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  auto event = std::make_shared<Event>(Event{.counter_based = pool.counter_based,
                                             .pool = pool_handle,
                                             .signal_scope = desc->signal,
                                             .wait_scope = desc->wait});
  // A counter-based event that no work has been given has nothing to wait for.
  event->signal->set = pool.counter_based;
  return hand_out(handle, new EventRef(std::move(event)));
}

template <typename Handle, bool value>
ze_result_t set_signal(Handle handle) {
  if (event_of(handle).counter_based) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  const std::uint64_t now = device_time();
  *event_of(handle).signal = {value, {now, now}};
  state().scheduler.advance();
  return ZE_RESULT_SUCCESS;
}

template <typename Handle>
ze_result_t await_signal(Handle handle, std::uint64_t nanoseconds) {
  return state().wait(nanoseconds, [signal = event_of(handle).signal] { return signal->set; });
}

template <typename Handle>
ze_result_t query_signal(Handle handle) {
  return await_signal(handle, 0);
}

ze_result_t query_times(ze_event_handle_t event, ze_kernel_timestamp_result_t* result) {
  const Signal& signal = *event_of(event).signal;
  if (!signal.set) return ZE_RESULT_NOT_READY;
  *result = {signal.times, signal.times};
  return ZE_RESULT_SUCCESS;
}

// There is a result for each partition of the device, and this device has one.
ze_result_t query_times_of_partitions(ze_event_handle_t event, ze_device_handle_t /*device*/,
                                      std::uint32_t* count, ze_kernel_timestamp_result_t* results) {
  const bool asks_length = *count == 0 || results == nullptr;
  *count = 1;
  return asks_length ? ZE_RESULT_SUCCESS : query_times(event, results);
}

template <auto member, typename Value>
ze_result_t get_of_event(ze_event_handle_t event, Value* value) {
  *value = event_of(event).*member;
  return ZE_RESULT_SUCCESS;
}

}  // namespace

void fill_fence(Table table) {
  auto& fence = table.as<ze_fence_dditable_t>();
  fence.pfnCreate = entry<create_fence>;
  fence.pfnDestroy = entry<destroy<EventRef, ze_fence_handle_t>>;
  fence.pfnHostSynchronize = entry<await_signal<ze_fence_handle_t>>;
  fence.pfnQueryStatus = entry<query_signal<ze_fence_handle_t>>;
  fence.pfnReset = entry<set_signal<ze_fence_handle_t, false>>;
}

void fill_event_pool(Table table) {
  table.as<ze_event_pool_dditable_t>().pfnCreate = entry<create_event_pool>;
  table.as<ze_event_pool_dditable_t>().pfnDestroy = entry<destroy<EventPool, ze_event_pool_handle_t>>;
  table.put(newer_entry::zeEventPoolGetContextHandle, getter<&EventPool::context>);
  table.put(newer_entry::zeEventPoolGetFlags, getter<&EventPool::flags>);
}

void fill_event(Table table) {
  auto& event = table.as<ze_event_dditable_t>();
  event.pfnCreate = entry<create_event>;
  event.pfnDestroy = entry<destroy<EventRef, ze_event_handle_t>>;
  event.pfnHostSignal = entry<set_signal<ze_event_handle_t, true>>;
  event.pfnHostReset = entry<set_signal<ze_event_handle_t, false>>;
  event.pfnHostSynchronize = entry<await_signal<ze_event_handle_t>>;
  event.pfnQueryStatus = entry<query_signal<ze_event_handle_t>>;
  event.pfnQueryKernelTimestamp = entry<query_times>;
  table.put(newer_entry::zeEventGetEventPool, entry<get_of_event<&Event::pool, ze_event_pool_handle_t>>);
  table.put(newer_entry::zeEventGetSignalScope,
            entry<get_of_event<&Event::signal_scope, ze_event_scope_flags_t>>);
  table.put(newer_entry::zeEventGetWaitScope,
            entry<get_of_event<&Event::wait_scope, ze_event_scope_flags_t>>);
}

void fill_event_exp(Table table) {
  table.as<ze_event_exp_dditable_t>().pfnQueryTimestampsExp = entry<query_times_of_partitions>;
}

}  // namespace zemem::sim
