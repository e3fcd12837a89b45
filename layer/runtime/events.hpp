// The program's events and fences. Two parts learn from them, and both must hear of every change: the
// WorkTracker, that work has ended, and InFlight, that a command has not.
#pragma once

#include "runtime/driver_calls.hpp"

namespace zemem {

class Events {
 public:
  using Event = ze_event_handle_t;
  using Pool = ze_event_pool_handle_t;

  Events(const Services& services, DriverCalls& calls)
      : work_(services.work), states_(services.in_flight.events), calls_(calls) {}

  // `device` is null unless the pool is for exactly one.
  ze_result_t create_pool(const ze_event_pool_desc_t* desc, ze_device_handle_t device, Pool* pool,
                          DriverCall create) {
    const ze_result_t result =
        calls_.create(ObjectKind::event_pool, {"zeEventPoolCreate", device}, pool, create);
    if (result == ZE_RESULT_SUCCESS) best_effort([&] { states_.add(*pool, *desc); });
    return result;
  }
  ze_result_t destroy(Pool pool) {
    states_.forget(pool);
    return calls_.destroy(ObjectKind::event_pool, pool, [&] { return next::destroy_event_pool(pool); });
  }
  ze_result_t create(Pool pool, const ze_event_desc_t* desc, Event* event) {
    const ze_result_t result =
        calls_.make_with_retry({"zeEventCreate"}, [&] { return next::create_event(pool, desc, event); });
    if (result == ZE_RESULT_SUCCESS) best_effort([&] { states_.add(*event, pool); });
    return result;
  }
  ze_result_t destroy(Event event) {
    work_.forget_signal(event);
    states_.forget(event);
    return next::destroy_event(event);
  }

  // These come before the driver's call.
  void note_host_reset(Event event) {
    work_.note_reset(event);
    states_.note_reset(event);
  }
  void note_host_signal(Event event) { work_.distrust_signal(event, WorkTracker::Until::reset); }
  // The layer does not see when that command runs.
  void note_reset_command(Event event) {
    work_.distrust_signal(event, WorkTracker::Until::destroyed);
    states_.forget(event);
  }

 private:
  WorkTracker& work_;
  EventStates& states_;
  DriverCalls& calls_;
};

}  // namespace zemem
