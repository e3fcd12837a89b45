// The EventPool, Event and Fence tables. The program's waits on these tell the layer that work has ended.
#include "hooks/hook_table.hpp"

namespace zemem {
namespace {

using newer::Event;
using Fence = ze_fence_handle_t;

ze_result_t create_event_pool(newer::Context context, const ze_event_pool_desc_t* desc, std::uint32_t count,
                              ze_device_handle_t* devices, ze_event_pool_handle_t* pool) {
  const auto in_driver = [&] { return next::create_event_pool(context, desc, count, devices, pool); };
  ze_device_handle_t device = count == 1 && devices != nullptr ? *devices : nullptr;
  return run_hook([&] { return runtime().events.create_pool(desc, device, pool, in_driver); });
}

ze_result_t destroy_event_pool(ze_event_pool_handle_t pool) { return runtime().events.destroy(pool); }

ze_result_t create_event(ze_event_pool_handle_t pool, const ze_event_desc_t* desc, Event* event) {
  return run_hook([&] { return runtime().events.create(pool, desc, event); });
}

ze_result_t create_counter_based_event(newer::Context context, ze_device_handle_t device,
                                       const newer::CounterBasedEventDesc* desc, Event* event) {
  const auto in_driver = [&] { return next_of<create_counter_based_event>(context, device, desc, event); };
  return run_hook([&] {
    return runtime().events.create_counter_based({"zeEventCounterBasedCreate", device}, desc, event,
                                                 in_driver);
  });
}

ze_result_t create_fence(ze_command_queue_handle_t queue, const ze_fence_desc_t* desc, Fence* fence) {
  return run_hook([&] { return runtime().events.create(queue, desc, fence); });
}

ze_result_t await_signal(std::string_view function, const void* signal, std::uint64_t timeout,
                         DriverCall in_driver) {
  if (runtime().missing_waits.withholds(signal, timeout)) return ZE_RESULT_NOT_READY;
  return explained(runtime().work.await_event(signal, in_driver), [&] { return CallFacts{function}; });
}

ze_result_t synchronize_event(Event event, std::uint64_t timeout) {
  return await_signal("zeEventHostSynchronize", event, timeout,
                      [&] { return next::synchronize_event(event, timeout); });
}

ze_result_t synchronize_fence(Fence fence, std::uint64_t timeout) {
  return await_signal("zeFenceHostSynchronize", fence, timeout,
                      [&] { return next::synchronize_fence(fence, timeout); });
}

ze_result_t query_event(Event event) {
  return await_signal("zeEventQueryStatus", event, 0, [&] { return next_of<query_event>(event); });
}

ze_result_t query_fence(Fence fence) {
  return await_signal("zeFenceQueryStatus", fence, 0, [&] { return next_of<query_fence>(fence); });
}

ze_result_t reset_event(Event event) {
  runtime().work.note_host_reset(event);
  return next::reset_event(event);
}

ze_result_t reset_fence(Fence fence) {
  runtime().work.note_host_reset(fence);
  return next::reset_fence(fence);
}

ze_result_t destroy_event(Event event) { return runtime().events.destroy(event); }

ze_result_t destroy_fence(Fence fence) { return runtime().events.destroy(fence); }

ze_result_t signal_event(Event event) {
  runtime().work.note_host_signal(event);
  return next_of<signal_event>(event);
}

}  // namespace

ZEMEM_HOOK_TABLE(EventPool) {
  using Table = ze_event_pool_dditable_t;
  table.hook(ZEMEM_ENTRY(Table, pfnCreate), create_event_pool, next::create_event_pool);
  table.hook(ZEMEM_ENTRY(Table, pfnDestroy), destroy_event_pool, next::destroy_event_pool);
  table.watch<"zeEventPoolOpenIpcHandle", Repeat::safe>(ZEMEM_ENTRY(Table, pfnOpenIpcHandle));
}

ZEMEM_HOOK_TABLE(Event) {
  using Table = ze_event_dditable_t;
  table.hook(ZEMEM_ENTRY(Table, pfnCreate), create_event, next::create_event);
  table.hook<create_counter_based_event>(newer_entry::zeEventCounterBasedCreate);
  table.hook(ZEMEM_ENTRY(Table, pfnDestroy), destroy_event, next::destroy_event);
  table.hook(ZEMEM_ENTRY(Table, pfnHostSynchronize), synchronize_event, next::synchronize_event);
  table.hook<query_event>(ZEMEM_ENTRY(Table, pfnQueryStatus));
  table.hook(ZEMEM_ENTRY(Table, pfnHostReset), reset_event, next::reset_event);
  table.hook<signal_event>(ZEMEM_ENTRY(Table, pfnHostSignal));
}

ZEMEM_HOOK_TABLE(Fence) {
  using Table = ze_fence_dditable_t;
  table.hook(ZEMEM_ENTRY(Table, pfnCreate), create_fence, next::create_fence);
  table.hook(ZEMEM_ENTRY(Table, pfnDestroy), destroy_fence, next::destroy_fence);
  table.hook(ZEMEM_ENTRY(Table, pfnHostSynchronize), synchronize_fence, next::synchronize_fence);
  table.hook<query_fence>(ZEMEM_ENTRY(Table, pfnQueryStatus));
  table.hook(ZEMEM_ENTRY(Table, pfnReset), reset_fence, next::reset_fence);
}

}  // namespace zemem
