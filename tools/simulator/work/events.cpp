// Events and fences. The handle of either points to an EventRef.
#include <algorithm>
#include <bit>

#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

struct EventPool {
  ze_context_handle_t context;
  ze_event_pool_flags_t flags;
  std::uint32_t capacity;
  std::uint32_t counter_flags;
};

constexpr std::uint32_t any_list_flags = newer::counter_for_immediate_flag | newer::counter_for_regular_flag;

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
  std::uint32_t counter_flags = 0;
  if (const auto* counter = find_in_chain<newer::FlagsDesc>(desc->pNext, newer::counter_based_pool_type)) {
    counter_flags = counter->flags != 0 ? counter->flags : newer::counter_for_immediate_flag;
    if ((desc->flags & ZE_EVENT_POOL_FLAG_IPC) != 0) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if ((counter_flags & any_list_flags) == 0) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  return hand_out(handle, new EventPool{context, desc->flags, desc->count, counter_flags});
}

ze_result_t hand_out_event(ze_event_handle_t* handle, Event event) {
  // A counter-based event starts out signalled, since there is no command to wait for yet.
  event.signal->set = event.is_counter_based();
  return hand_out(handle, new EventRef(std::make_shared<Event>(std::move(event))));
}

ze_result_t create_event(ze_event_pool_handle_t pool_handle, const ze_event_desc_t* desc,
                         ze_event_handle_t* handle) {
  const EventPool& pool = object<EventPool>(pool_handle);
  if (desc->index >= pool.capacity) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  return hand_out_event(handle, {.counter_flags = pool.counter_flags,
                                 .pool = pool_handle,
                                 .signal_scope = desc->signal,
                                 .wait_scope = desc->wait});
}

// The program would write an external counter itself, and the simulator cannot watch memory for that.
bool has_external_counter(const newer::CounterBasedEventDesc& desc) {
  constexpr std::array types{newer::external_sync_type, newer::aggregate_storage_type,
                             newer::intel_external_sync_type, newer::intel_aggregate_storage_type};
  return std::ranges::any_of(
      types, [&](std::uint32_t type) { return find_in_chain<newer::Node>(desc.node.next, type) != nullptr; });
}

ze_result_t create_counter_based_event(ze_context_handle_t /*context*/, ze_device_handle_t device,
                                       const newer::CounterBasedEventDesc* desc, ze_event_handle_t* handle) {
  static constexpr newer::CounterBasedEventDesc default_desc{
      {},
      any_list_flags | newer::counter_host_visible_flag,
      ZE_EVENT_SCOPE_FLAG_HOST,
      ZE_EVENT_SCOPE_FLAG_DEVICE};
  constexpr std::uint32_t known_flags = 2 * newer::counter_graph_external_flag - 1;
  constexpr std::uint32_t exclusive_flags =
      newer::counter_ipc_flag | newer::counter_device_timestamp_flag | newer::counter_host_timestamp_flag;
  if (desc == nullptr) desc = &default_desc;
  if (device == nullptr || handle == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  if ((desc->flags & ~known_flags) != 0) return ZE_RESULT_ERROR_INVALID_ENUMERATION;
  if (std::popcount(desc->flags & exclusive_flags) > 1) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  if (has_external_counter(*desc)) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  const std::uint32_t implied = (desc->flags & any_list_flags) == 0 ? newer::counter_for_immediate_flag : 0;
  return hand_out_event(
      handle,
      {.counter_flags = desc->flags | implied, .signal_scope = desc->signal, .wait_scope = desc->wait});
}

template <typename Handle, bool value>
ze_result_t set_signal(Handle handle) {
  if (event_of(handle).is_counter_based()) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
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
  table.put(newer_entry::zeEventCounterBasedCreate, entry<create_counter_based_event>);
}

void* event_extension(std::string_view name) {
  return offer<create_counter_based_event>(newer_extension::zexCounterBasedEventCreate2, name);
}

void fill_event_exp(Table table) {
  table.as<ze_event_exp_dditable_t>().pfnQueryTimestampsExp = entry<query_times_of_partitions>;
}

}  // namespace zemem::sim
