#include "work/markers.hpp"

#include "provider/next.hpp"

namespace zemem {
namespace {

constexpr std::uint32_t markers_per_pool = 64;

template <typename Handle>
Handle handle_as(const TrackedEvent& marker) {
  return static_cast<Handle>(const_cast<void*>(marker.handle));
}

}  // namespace

EventRef Markers::take_spare() {
  if (markers_.empty() || markers_.front()->writers != 0 || markers_.front()->open_queries != 0)
    return nullptr;
  EventRef marker = markers_.front();
  add_taken(marker);
  markers_.pop_front();
  return marker;
}

void Markers::add_taken(const EventRef& marker) {
  markers_.push_back(marker);
  marker->open_queries = 1;
  marker->may_be_set = false;
}

// On an in-order list, Intel's driver sends nothing to the device for a barrier that signals a counter-based
// event.
bool Markers::uses_counters() const {
  return queue_.is_in_order && queue_.driver != nullptr && queue_.driver->has_counter_based_pools;
}

ze_event_handle_t Markers::create_event() {
  if (left_in_pool_ == 0) {
    const newer::FlagsDesc counters{{newer::counter_based_pool_type, nullptr},
                                    newer::counter_for_immediate_flag};
    const ze_event_pool_desc_t desc{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, uses_counters() ? &counters : nullptr,
                                    ZE_EVENT_POOL_FLAG_HOST_VISIBLE, markers_per_pool};
    ze_device_handle_t device = queue_.device;
    ze_event_pool_handle_t pool = nullptr;
    pools_.reserve(pools_.size() + 1);
    if (next::create_event_pool(queue_.context, &desc, 1, &device, &pool) != ZE_RESULT_SUCCESS)
      return nullptr;
    pools_.push_back(pool);
    left_in_pool_ = markers_per_pool;
  }
  // Signalling with host scope makes the results of earlier commands visible, as a blocking free promises.
  const ze_event_desc_t desc{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, --left_in_pool_, ZE_EVENT_SCOPE_FLAG_HOST,
                             0};
  ze_event_handle_t event = nullptr;
  return next::create_event(pools_.back(), &desc, &event) == ZE_RESULT_SUCCESS ? event : nullptr;
}

EventRef Markers::create() {
  auto marker = std::make_shared<TrackedEvent>(TrackedEvent{.is_marker = true});
  if (queue_.list != nullptr) {
    marker->kind.type = uses_counters() ? EventKind::Type::counter_based : EventKind::Type::event;
    marker->handle = create_event();
  } else {
    const ze_fence_desc_t desc{ZE_STRUCTURE_TYPE_FENCE_DESC};
    ze_fence_handle_t fence = nullptr;
    marker->kind.type = EventKind::Type::fence;
    if (next::create_fence(queue_.queue, &desc, &fence) == ZE_RESULT_SUCCESS) marker->handle = fence;
  }
  return marker->handle != nullptr ? marker : nullptr;
}

bool Markers::make_unsignalled(const TrackedEvent& marker) {
  switch (marker.kind.type) {
    case EventKind::Type::event:
      return next::reset_event(handle_as<ze_event_handle_t>(marker)) == ZE_RESULT_SUCCESS;
    case EventKind::Type::fence:
      return next::reset_fence(handle_as<ze_fence_handle_t>(marker)) == ZE_RESULT_SUCCESS;
    case EventKind::Type::counter_based:
      break;
  }
  return true;
}

void Markers::destroy(const std::deque<EventRef>& markers) {
  for (const EventRef& marker : markers) {
    queue_.list != nullptr ? next::destroy_event(handle_as<ze_event_handle_t>(*marker))
                           : next::destroy_fence(handle_as<ze_fence_handle_t>(*marker));
  }
  for (ze_event_pool_handle_t pool : std::exchange(pools_, {})) next::destroy_event_pool(pool);
  left_in_pool_ = 0;
}

}  // namespace zemem
