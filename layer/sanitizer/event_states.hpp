// Tells whether an event has been unsignalled ever since some moment. The driver's NOT_READY alone does not
// show that, as the event may have been signalled and then reset.
#pragma once

#include <unordered_map>

#include "provider/next.hpp"
#include "provider/query.hpp"

namespace zemem {

namespace next {
inline NextFunction<ze_pfnEventQueryStatus_t> query_event;
}

class EventStates {
 public:
  using Event = ze_event_handle_t;
  using Pool = ze_event_pool_handle_t;
  // Counts the creations and resets of all events.
  using Moment = std::uint64_t;

  Moment now() const { return clock_.get(); }

  // The host cannot ask about an event that it does not see. Another process can reset a shared one, and a
  // counter-based one starts again whenever it is used.
  void add(Pool pool, const ze_event_pool_desc_t& desc) {
    if ((desc.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) == 0 || (desc.flags & ZE_EVENT_POOL_FLAG_IPC) != 0 ||
        find_in_chain(desc.pNext, newer::counter_based_pool_type) != nullptr)
      return;
    const LockGuard guard(lock_);
    pools_[pool] = tick();
  }
  void add(Event event, Pool pool) {
    const LockGuard guard(lock_);
    const auto known = pools_.find(pool);
    if (known != pools_.end()) {
      events_[event] = {pool, known->second, tick()};
    } else {
      events_.erase(event);
    }
  }

  // Each of these comes before the driver's call.
  void forget(Pool pool) {
    const LockGuard guard(lock_);
    pools_.erase(pool);
  }
  // Also for an event that a command resets, at a time that the layer does not see.
  void forget(Event event) {
    const LockGuard guard(lock_);
    events_.erase(event);
  }
  void note_reset(Event event) {
    const LockGuard guard(lock_);
    if (const auto found = events_.find(event); found != events_.end()) found->second.reset_at = tick();
  }

  // False in any doubt. The lock keeps the program from destroying the event during the query.
  bool is_unsignalled_since(Event event, Moment moment) {
    const LockGuard guard(lock_);
    const auto found = events_.find(event);
    if (found == events_.end() || found->second.reset_at > moment) return false;
    const auto pool = pools_.find(found->second.pool);
    return pool != pools_.end() && pool->second == found->second.pool_made_at &&
           next::query_event(event) == ZE_RESULT_NOT_READY;
  }

 private:
  struct Record {
    Pool pool = nullptr;
    Moment pool_made_at = 0;  // as a pool's handle may come again
    Moment reset_at = 0;
  };

  Moment tick() {
    clock_.set(clock_.get() + 1);
    return clock_.get();
  }

  Lock lock_{LockRank::inspection};
  RelaxedAtomic<Moment> clock_;
  std::unordered_map<Pool, Moment> pools_;
  std::unordered_map<Event, Record> events_;
};

}  // namespace zemem
