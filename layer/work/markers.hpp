// A marker is an event or fence that the layer adds to a queue, to learn how far the work has come when the
// program's own commands signal nothing. On a command queue it is a fence, given to a submission that has
// none. On an immediate list it is an event, signalled by a barrier that the layer appends.
#pragma once

#include <deque>
#include <vector>

#include "provider/devices.hpp"
#include "work/event_table.hpp"

namespace zemem {

struct QueueDescription {
  const DriverFacts* driver = nullptr;
  ze_context_handle_t context = nullptr;
  ze_device_handle_t device = nullptr;
  ze_command_queue_handle_t queue = nullptr;  // exactly one of `queue` and `list` is set
  ze_command_list_handle_t list = nullptr;
  bool is_synchronous = false;  // a submission returns when its work has ended
  bool is_in_order = false;
  bool is_layers_own = false;
};

class Markers {
 public:
  explicit Markers(const QueueDescription& queue) : queue_(queue) {}

  // These need the WorkModel's lock. Taking a marker increments its `open_queries`, and the caller must
  // decrement that again. take_spare() returns null if the oldest marker is still in use.
  EventRef take_spare();
  void add_taken(const EventRef& marker);
  std::deque<EventRef> remove_all() { return std::move(markers_); }

  // These call the driver, so for a list the caller must hold its `call_mutex`. create() returns null if the
  // driver cannot make a marker.
  EventRef create();
  static bool make_unsignalled(const TrackedEvent& marker);
  void destroy(const std::deque<EventRef>& markers);

 private:
  bool uses_counters() const;
  ze_event_handle_t create_event();

  const QueueDescription& queue_;
  std::deque<EventRef> markers_;  // the one that was taken longest ago comes first
  std::vector<ze_event_pool_handle_t> pools_;
  std::uint32_t left_in_pool_ = 0;
};

}  // namespace zemem
