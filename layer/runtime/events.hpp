// Tells the WorkModel when the program creates and destroys events and fences.
#pragma once

#include "runtime/driver_calls.hpp"

namespace zemem {

class Events {
 public:
  using Event = ze_event_handle_t;
  using Pool = ze_event_pool_handle_t;

  Events(const Services& services, DriverCalls& calls) : work_(services.work), calls_(calls) {}

  // `device` is null unless the pool is for exactly one.
  ze_result_t create_pool(const ze_event_pool_desc_t* desc, ze_device_handle_t device, Pool* pool,
                          DriverCall create) {
    const ze_result_t result =
        calls_.create(ObjectKind::event_pool, {"zeEventPoolCreate", device}, pool, create);
    // Another process can signal and reset the events of a shared pool.
    if (result != ZE_RESULT_SUCCESS || (desc->flags & ZE_EVENT_POOL_FLAG_IPC) != 0) return result;
    const bool has_counters = find_in_chain(desc->pNext, newer::counter_based_pool_type) != nullptr;
    best_effort([&] {
      work_.add_event_pool(*pool, {has_counters ? EventKind::Type::counter_based : EventKind::Type::event,
                                   (desc->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) != 0});
    });
    return result;
  }
  ze_result_t destroy(Pool pool) {
    work_.remove_event_pool(pool);
    return calls_.destroy(ObjectKind::event_pool, pool, [&] { return next::destroy_event_pool(pool); });
  }

  ze_result_t create(Pool pool, const ze_event_desc_t* desc, Event* event) {
    const ze_result_t result =
        calls_.make_with_retry({"zeEventCreate"}, [&] { return next::create_event(pool, desc, event); });
    if (result == ZE_RESULT_SUCCESS) best_effort([&] { work_.add_event(*event, pool); });
    return result;
  }
  ze_result_t create_counter_based(const CallFacts& call, const newer::CounterBasedEventDesc* desc,
                                   const Event* event, DriverCall create) {
    const ze_result_t result = calls_.make_with_retry(call, create);
    // Two kinds of event are not tracked: one whose chained descriptor gives it the program's own counter,
    // and an external one, which a graph's replay signals without the layer seeing it.
    if (result != ZE_RESULT_SUCCESS ||
        (desc != nullptr &&
         (desc->node.next != nullptr || (desc->flags & newer::counter_graph_external_flag) != 0)))
      return result;
    const bool is_host_visible = desc == nullptr || (desc->flags & newer::counter_host_visible_flag) != 0;
    best_effort([&] { work_.add_event(*event, {EventKind::Type::counter_based, is_host_visible}, true); });
    return result;
  }
  ze_result_t destroy(Event event) {
    work_.remove_event(event);
    return next::destroy_event(event);
  }

  ze_result_t create(ze_command_queue_handle_t queue, const ze_fence_desc_t* desc, ze_fence_handle_t* fence) {
    const ze_result_t result =
        calls_.make_with_retry({"zeFenceCreate"}, [&] { return next::create_fence(queue, desc, fence); });
    if (result != ZE_RESULT_SUCCESS) return result;
    best_effort([&] {
      work_.add_event(*fence, {EventKind::Type::fence}, (desc->flags & ZE_FENCE_FLAG_SIGNALED) != 0);
    });
    return result;
  }
  ze_result_t destroy(ze_fence_handle_t fence) {
    work_.remove_event(fence);
    return next::destroy_fence(fence);
  }

 private:
  WorkModel& work_;
  DriverCalls& calls_;
};

}  // namespace zemem
