#include "provider/tracked_queue.hpp"

#include <algorithm>
#include <bit>

namespace zemem {
namespace {

// The longest that another thread's append is held up while the layer waits for its list.
constexpr Timeout longest_turn = std::chrono::milliseconds(1);

}  // namespace

void Progress::end_all_up_to(Ticket ticket) {
  Ticket ended = ended_.load(std::memory_order_relaxed);
  if (ticket > ended) {
    ended_early_ = ticket - ended < 64 ? ended_early_ >> (ticket - ended) : 0;
    ended = ticket;
  }
  for (; (ended_early_ & 1) != 0; ended_early_ >>= 1) ++ended;
  ended_.store(ended, std::memory_order_release);
}

void Progress::end_one(Ticket ticket) {
  // A ticket too far ahead is forgotten, which only makes the queue seem busy for longer.
  const Ticket ahead = ticket - ended_.load(std::memory_order_relaxed) - 1;
  if (ahead < 64) ended_early_ |= std::uint64_t{1} << ahead;
  end_all_up_to(0);
}

TrackedQueue::TrackedQueue(const Description& description) : description_(description) {
  if (!is_list() || description.is_synchronous) return;
  // A new loader has the function even where its driver does not, so it is tried on the new, empty list.
  const ze_result_t result = next::synchronize_list(description.list, 0);
  can_synchronize_list_ = result == ZE_RESULT_SUCCESS || result == ZE_RESULT_NOT_READY;
}

ze_result_t TrackedQueue::wait(Timeout timeout, bool may_touch_list, bool* has_asked) {
  const std::shared_lock alive(life_);
  if (is_closed_) return ZE_RESULT_SUCCESS;
  if (is_list()) return wait_for_list(timeout, may_touch_list, has_asked);
  if (has_asked != nullptr) *has_asked = true;
  return next::synchronize_queue(description_.queue, timeout.count());
}

ze_result_t TrackedQueue::wait_for_list(Timeout timeout, bool may_touch_list, bool* has_asked) {
  // This leaves the list alone, but it also waits for other contexts' work, and it takes no timeout.
  const auto wait_for_device = [&] {
    return timeout == no_timeout ? next::synchronize_device(description_.device)
                                 : ZE_RESULT_ERROR_NOT_AVAILABLE;
  };
  if (!may_touch_list) {
    if (const ze_result_t result = wait_for_device(); result != ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
      return result;
  }
  if (!can_synchronize_list_) return wait_behind_barrier(timeout);

  // An append may itself be waiting in the driver, so the mutex is only tried.
  std::unique_lock turn(append_mutex_, std::try_to_lock);
  if (!turn) return ZE_RESULT_NOT_READY;
  is_layers_turn_ = true;
  const bool is_left_to_program = program_waits_ != 0;
  if (has_asked != nullptr) *has_asked = !is_left_to_program;
  const ze_result_t result =
      is_left_to_program ? ZE_RESULT_NOT_READY
                         : next::synchronize_list(description_.list, std::min(timeout, longest_turn).count());
  is_layers_turn_ = false;
  turn.unlock();
  return std::bit_cast<std::uint32_t>(result) == newer::refused_during_graph_capture ? wait_for_device()
                                                                                     : result;
}

// Before API 1.6 the only way to wait for a list is to append a barrier that signals an event.
ze_result_t TrackedQueue::wait_behind_barrier(Timeout timeout) {
  // The event must outlive the barrier, so the wait cannot be given up.
  if (timeout != no_timeout) return ZE_RESULT_ERROR_NOT_AVAILABLE;
  const ze_event_pool_desc_t pool_desc{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr,
                                       ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
  const ze_event_desc_t event_desc{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, 0, ZE_EVENT_SCOPE_FLAG_HOST,
                                   ZE_EVENT_SCOPE_FLAG_HOST};
  ze_event_pool_handle_t pool = nullptr;
  ze_event_handle_t event = nullptr;
  ze_result_t result = next::create_event_pool(description_.context, &pool_desc, 0, nullptr, &pool);
  if (result != ZE_RESULT_SUCCESS) return result;
  result = next::create_event(pool, &event_desc, &event);
  if (result == ZE_RESULT_SUCCESS) {
    {
      const std::lock_guard turn(append_mutex_);
      result = next::append_barrier(description_.list, event, 0, nullptr);
    }
    if (result == ZE_RESULT_SUCCESS) result = next::synchronize_event(event, no_timeout.count());
    next::destroy_event(event);
  }
  next::destroy_event_pool(pool);
  return result;
}

ze_result_t TrackedQueue::close(DriverCall destroy) {
  const std::unique_lock alone(life_);
  const ze_result_t result = destroy();
  is_closed_ = result == ZE_RESULT_SUCCESS;
  return result;
}

}  // namespace zemem
