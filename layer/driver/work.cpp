#include "driver/work.hpp"

#include <vector>

#include "driver/next.hpp"

namespace zemem {

Lane::Lane(ze_context_handle_t context, ze_command_list_handle_t list) : context_(context), list_(list) {
  // A new loader has the function even where its driver does not, so the new, empty list is tried.
  const ze_result_t result = next::synchronize_list(list, 0);
  needs_barrier_ = result != ZE_RESULT_SUCCESS && result != ZE_RESULT_NOT_READY;
}

ze_result_t Lane::wait_behind_barrier() {
  const ze_event_pool_desc_t pool_desc{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr,
                                       ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
  const ze_event_desc_t event_desc{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, 0, ZE_EVENT_SCOPE_FLAG_HOST,
                                   ZE_EVENT_SCOPE_FLAG_HOST};
  ze_event_pool_handle_t pool = nullptr;
  ze_event_handle_t event = nullptr;
  ze_result_t result = next::create_event_pool(context_, &pool_desc, 0, nullptr, &pool);
  if (result != ZE_RESULT_SUCCESS) return result;
  result = next::create_event(pool, &event_desc, &event);
  if (result == ZE_RESULT_SUCCESS) {
    {
      const std::lock_guard appending(append_mutex_);
      result = next::append_barrier(list_, event, 0, nullptr);
    }
    if (result == ZE_RESULT_SUCCESS) result = next::synchronize_event(event, UINT64_MAX);
    next::destroy_event(event);
  }
  next::destroy_event_pool(pool);
  return result;
}

ze_result_t Lane::wait(Patience patience) {
  const std::shared_lock alive(life_);
  if (is_closed_) return ZE_RESULT_SUCCESS;
  const auto timeout = static_cast<std::uint64_t>(patience);
  if (queue_ != nullptr) return next::synchronize_queue(queue_, timeout);
  if (!needs_barrier_) return next::synchronize_list(list_, timeout);
  return patience == Patience::none ? ZE_RESULT_NOT_READY : wait_behind_barrier();
}

void Work::add(const void* handle, std::shared_ptr<Lane> lane) {
  const LockGuard guard(lock_);
  lanes_[handle] = std::move(lane);
}

ze_result_t Work::destroy(const void* handle, const std::function<ze_result_t()>& destroy_in_driver) {
  // Out first: once the driver has destroyed the handle, another thread may be given the same one.
  std::unique_lock guard(lock_);
  auto entry = lanes_.extract(handle);
  guard.unlock();
  if (!entry) return destroy_in_driver();
  const ze_result_t result = entry.mapped()->close(destroy_in_driver);
  if (result != ZE_RESULT_SUCCESS) {
    guard.lock();
    lanes_.insert(std::move(entry));
  }
  return result;
}

void Work::remove_all_of(ze_context_handle_t context) {
  const LockGuard guard(lock_);
  std::erase_if(lanes_, [&](const auto& entry) { return entry.second->context() == context; });
}

ze_result_t Work::wait_for(ze_context_handle_t context, Patience patience) {
  std::vector<std::shared_ptr<Lane>> lanes;
  {
    const LockGuard guard(lock_);
    for (const auto& [handle, lane] : lanes_) {
      if (lane->context() == context) lanes.push_back(lane);
    }
  }
  for (const auto& lane : lanes) {
    if (const ze_result_t result = lane->wait(patience); result != ZE_RESULT_SUCCESS) return result;
  }
  return ZE_RESULT_SUCCESS;
}

void Work::restart_in_child() { lanes_.clear(); }

}  // namespace zemem
