#include "work/work_model.hpp"

#include <algorithm>

#include "support/best_effort.hpp"

namespace zemem {

QueueRef WorkModel::add(const QueueDescription& description) {
  auto queue = std::make_shared<WorkQueue>(description);
  const LockGuard guard(lock_);
  queues_[description.context].insert(queue);
  return queue;
}

bool WorkModel::destroy_markers(WorkQueue& queue) {
  Guard guard(lock_);
  const std::deque<EventRef> markers = queue.markers.remove_all();
  for (const EventRef& marker : markers) stop_relying_on(guard, *marker);
  guard.unlock();
  queue.markers.destroy(markers);
  return !markers.empty();
}

bool WorkModel::destroy_idle_markers() {
  destroy_abandoned(nullptr);
  std::vector<QueueRef> lists;
  Guard guard(lock_);
  for (const auto& [context, queues] : queues_)
    std::ranges::copy_if(queues, std::back_inserter(lists),
                         [](const QueueRef& queue) { return queue->is_list(); });
  guard.unlock();
  bool were_any = false;
  for (const QueueRef& list : lists) {
    const WorkQueue::LayerAccess access(*list);
    guard.lock();
    const bool is_idle = access && !catch_up(guard, *list) && list->unfinished.empty();
    guard.unlock();
    were_any |= is_idle && destroy_markers(*list);
  }
  return were_any;
}

bool WorkModel::uses_memory(const WorkQueue& queue) {
  const LockGuard guard(lock_);
  return std::ranges::any_of(queue.unfinished,
                             [](const auto& entry) { return !entry.second.command->memory.is_empty(); });
}

// A fence must be destroyed before its queue, and an event must outlive the barrier that signals it.
ze_result_t WorkModel::destroy(const QueueRef& queue, DriverCall in_driver) {
  const std::lock_guard access(queue->call_mutex);
  if (!queue->is_list()) destroy_markers(*queue);
  const auto ask = [&] { return next::synchronize_list(queue->description.list, 0); };
  const bool has_last_marker = queue->is_list() && decides_frees_ && !has_captures_ && uses_memory(*queue) &&
                               learn_from(*queue, ask) != ZE_RESULT_SUCCESS &&
                               place_marker(*queue) == ZE_RESULT_SUCCESS;
  const ze_result_t result = in_driver();
  if (result != ZE_RESULT_SUCCESS) return result;
  queue->is_destroyed = true;
  Guard guard(lock_);
  if (has_last_marker) catch_up(guard, *queue);
  if (has_last_marker && !queue->unfinished.empty() && best_effort([&] { abandoned_.push_back(queue); }))
    return result;
  guard.unlock();
  forget(queue);
  return result;
}

void WorkModel::forget(const QueueRef& queue) {
  best_effort([&] { destroy_markers(*queue); });
  change_order([&](ProgramOrder& order) { order.forget(*queue); });
  const LockGuard guard(lock_);
  ledger_.drop_all(*queue);
  if (const auto found = queues_.find(queue->description.context); found != queues_.end())
    found->second.erase(queue);
}

bool WorkModel::abandon_if_busy(const QueueRef& queue) {
  destroy_abandoned(nullptr);
  if (!decides_frees_ || !uses_memory(*queue) || ask_queue(*queue) != ZE_RESULT_NOT_READY) return false;
  const LockGuard guard(lock_);
  abandoned_.push_back(queue);
  return true;
}

void WorkModel::destroy_abandoned(ze_context_handle_t context) {
  for (;;) {
    Guard guard(lock_);
    const auto found = std::ranges::find_if(abandoned_, [&](const QueueRef& queue) {
      return queue->unfinished.empty() || queue->description.context == context;
    });
    if (found == abandoned_.end()) return;
    const QueueRef queue = *found;
    abandoned_.erase(found);
    guard.unlock();
    if (queue->is_list()) {
      forget(queue);
    } else {
      destroy(queue, [&] { return next::destroy_queue(queue->description.queue); });
    }
  }
}

void WorkModel::forget_context(ze_context_handle_t context) {
  const LockGuard guard(lock_);
  const auto entry = queues_.extract(context);
  if (!entry) return;
  for (const QueueRef& queue : entry.mapped()) ledger_.drop_all(*queue);
}

// A forked child must not wait for its parent's work.
void WorkModel::restart_in_child() {
  order_ = nullptr;
  for (const auto& [context, queues] : queues_) {
    for (const QueueRef& queue : queues) ledger_.drop_all(*queue);
  }
  abandoned_.clear();
  events_.restart_in_child();
  pauses_ = 0;
  std::construct_at(&driver_appends_);
}

void WorkModel::add_event_pool(ze_event_pool_handle_t pool, EventKind kind) {
  const LockGuard guard(lock_);
  events_.add_pool(pool, kind);
}

void WorkModel::add_event(ze_event_handle_t event, ze_event_pool_handle_t pool) {
  const LockGuard guard(lock_);
  events_.add(event, pool);
}

void WorkModel::add_event(const void* handle, EventKind kind, bool is_set) {
  if (is_set) change_order([&](ProgramOrder& order) { order.note_host_signal(handle); });
  const LockGuard guard(lock_);
  events_.add(handle, kind, is_set);
}

// The event is about to be reset or destroyed, so this is the last chance to learn from it.
void WorkModel::settle(Guard& guard, const EventRef& event) {
  if (event->signaller != nullptr && event->kind.is_host_visible) ask_event(guard, event, Timeout::zero());
  stop_relying_on(guard, *event);
}

void WorkModel::remove_event(const void* handle) {
  change_order([&](ProgramOrder& order) { order.forget_event(handle, true); });
  Guard guard(lock_);
  const EventRef event = events_.find(handle);
  if (!event) return;
  events_.remove(*event);
  settle(guard, event);
}

void WorkModel::remove_event_pool(ze_event_pool_handle_t pool) {
  Guard guard(lock_);
  const std::unordered_set<const void*> left = events_.remove_pool(pool);
  guard.unlock();
  for (const void* event : left) remove_event(event);
}

void WorkModel::note_host_reset(const void* handle) {
  change_order([&](ProgramOrder& order) { order.forget_event(handle, false); });
  Guard guard(lock_);
  const EventRef event = events_.find(handle);
  if (!event) return;
  settle(guard, event);
  // An unfinished command may still signal the event after this reset.
  event->may_be_set = event->writers != 0;
}

void WorkModel::note_host_signal(ze_event_handle_t handle) {
  change_order([&](ProgramOrder& order) { order.note_host_signal(handle); });
  Guard guard(lock_);
  const EventRef event = events_.find(handle);
  if (!event) return;
  stop_relying_on(guard, *event);
  event->may_be_set = true;
}

// A counter-based event refers to a recorded command from the append on, whether or not its list runs.
void WorkModel::note_recorded_signal(ze_event_handle_t handle) {
  Guard guard(lock_);
  const EventRef event = events_.find(handle);
  if (!event || event->kind.type != EventKind::Type::counter_based) return;
  event->is_trusted = false;
  stop_relying_on(guard, *event);
}

void WorkModel::distrust(const void* handle) {
  Guard guard(lock_);
  const EventRef event = events_.find(handle);
  if (!event) return;
  event->is_trusted = false;
  stop_relying_on(guard, *event);
  guard.unlock();
  change_order([&](ProgramOrder& order) { order.distrust(handle); });
}

ze_result_t WorkModel::submit_programs(WorkQueue& queue, Lists lists, const Last& last,
                                       DriverCall in_driver) {
  const auto in_model = [&] { return submit(queue, lists, last, in_driver); };
  if (order_ == nullptr || queue.description.is_layers_own) return in_model();
  return order_->submit(queue, lists, last.command, last.signal, in_model);
}

ze_result_t WorkModel::submit(WorkQueue& queue, Lists lists, const Last& last, DriverCall in_driver) {
  Guard guard(lock_);
  const EventRef signal = last.marker ? last.marker : events_.find(last.signal);
  for (unsigned pauses = pauses_; pauses != 0; pauses = pauses_) {
    guard.unlock();
    pauses_.wait(pauses);
    guard.lock();
  }
  if (last.marker) --last.marker->open_queries;

  Ledger::Batch batch = ledger_.begin(queue);
  const bool is_entered = best_effort([&] {
    for (const RecordingRef& list : lists) ledger_.add_run(batch, list, events_);
    ledger_.add_last(batch, last.command ? last.command : end_of_run_, signal, events_);
  });
  ze_result_t result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  if (is_entered) {
    guard.unlock();
    try {
      result = in_driver();
    } catch (...) {
      // The work may or may not have been submitted. So it stays recorded, but its signal may never come.
      guard.lock();
      if (signal) signal->invalidate();
      ledger_.accept(batch);
      throw;
    }
    guard.lock();
  }
  result == ZE_RESULT_SUCCESS ? accept(batch) : ledger_.withdraw(batch);
  return result;
}

void WorkModel::accept(const Ledger::Batch& batch) {
  WorkQueue& queue = *batch.queue;
  ledger_.accept(batch);
  Submission* last = queue.find(batch.last);
  if (last == nullptr) return;
  if (queue.description.is_synchronous) return ledger_.end(*last);
  if (!queue.is_list()) return;
  const bool is_awaitable = last->can_be_awaited();
  const bool is_marker = is_awaitable && last->signal.event->is_marker;
  if (is_awaitable && last->after.first == 0 && last->after.last >= queue.unwatched.latest())
    queue.unwatched.clear();
  if (is_marker) return queue.unmarked.clear();
  for (auto entry = queue.unfinished.lower_bound(batch.first); entry != queue.unfinished.end(); ++entry) {
    best_effort([&] {
      queue.unmarked.add(entry->second.command->memory, entry->first);
      if (!is_awaitable) queue.unwatched.add(entry->second.command->memory, entry->first);
    });
  }
}

EventRef WorkModel::take_marker(WorkQueue& queue) {
  Guard guard(lock_);
  EventRef marker = queue.markers.take_spare();
  if (!marker) {
    catch_up(guard, queue);
    marker = queue.markers.take_spare();
  }
  guard.unlock();
  if (marker && Markers::make_unsignalled(*marker)) return marker;
  EventRef created = marker ? nullptr : queue.markers.create();
  guard.lock();
  if (marker) --marker->open_queries;
  if (created) queue.markers.add_taken(created);
  return created;
}

ze_result_t WorkModel::place_marker(WorkQueue& list) {
  EventRef marker;
  best_effort([&] { marker = take_marker(list); });
  if (!marker) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  auto* event = static_cast<ze_event_handle_t>(const_cast<void*>(marker->handle));
  return submit(list, {}, {barrier_, nullptr, marker},
                [&] { return next::append_barrier(list.description.list, event, 0, nullptr); });
}

// Places a marker before the next command, if a blocking free could otherwise not wait for the earlier ones
// without waiting for this one too.
void WorkModel::prepare(WorkQueue& list, const Command& next, bool must_close_off) {
  Guard guard(lock_);
  // The new command is about to reset or signal these events, so they stop proving anything about earlier
  // commands.
  if (const EventRef event = events_.find(next.resets)) settle(guard, event);
  const bool is_held_up = std::ranges::any_of(next.waits, [&](ze_event_handle_t handle) {
    const EventRef event = events_.find(handle);
    if (event && event->signaller != nullptr) return event->signaller->queue != &list;
    return !event || !event->is_trusted || !event->may_be_set || event->writers != 0;
  });
  if (const EventRef event = events_.find(next.signal)) stop_relying_on(guard, *event);

  const bool is_piling_up = review(guard, list);
  const bool is_wanted = std::exchange(list.is_marker_wanted, false);
  if (!decides_frees_ || list.description.is_synchronous) return;
  for (Unwatched* tail : {&list.unwatched, &list.unmarked}) {
    if (list.unfinished.empty() || list.unfinished.begin()->first > tail->latest()) tail->clear();
  }
  const Unwatched& tail = is_held_up ? list.unmarked : list.unwatched;
  const bool takes_time = !next.is_barrier || !next.waits.empty();
  const bool would_hide =
      tail.latest() != 0 && (must_close_off || (takes_time && !tail.is_within(next.memory)));
  if (list.unfinished.empty() || !(is_piling_up || is_wanted || would_hide)) return;
  guard.unlock();
  // If this fails, the only harm is that a later wait takes longer.
  place_marker(list);
}

ze_result_t WorkModel::append(WorkQueue& list, Command command, Lists lists, DriverCall in_driver) {
  const auto shared = std::make_shared<const Command>(std::move(command));
  const Last last{shared, shared->signal};
  const std::lock_guard access(list.call_mutex);
  if (has_captures_) {
    // Only the driver knows whether the command runs or is captured, so its place in the order is unknown.
    change_order([&](ProgramOrder& order) {
      order.distrust(shared->signal);
      order.assume_all_ended();
    });
    return append_during_capture(list, lists, last, in_driver);
  }
  prepare(list, *shared, !lists.empty());
  return submit_programs(list, lists, last, in_driver);
}

ze_result_t WorkModel::execute(WorkQueue& queue, Lists lists, ze_fence_handle_t fence,
                               FunctionRef<ze_result_t(ze_fence_handle_t)> in_driver) {
  Last last{.signal = fence};
  if (!queue.description.is_synchronous && !queue.description.is_layers_own) {
    Guard guard(lock_);
    if (const EventRef own = events_.find(fence)) settle(guard, own);
    const bool is_piling_up = review(guard, queue);
    guard.unlock();
    if (is_piling_up) ask_queue(queue);
    if (fence == nullptr && decides_frees_) best_effort([&] { last.marker = take_marker(queue); });
  }
  if (last.marker) fence = static_cast<ze_fence_handle_t>(const_cast<void*>(last.marker->handle));
  return submit_programs(queue, lists, last, [&] { return in_driver(fence); });
}

ze_result_t WorkModel::let_driver_append(DriverCall in_driver) {
  const std::shared_lock appending(driver_appends_);
  return in_driver();
}

void WorkModel::add_to_every_list(const MemoryUse& memory) {
  const auto command = std::make_shared<const Command>("", Signals{}, memory);
  const auto end_of_run = std::make_shared<const Command>("", Signals{}, MemoryUse::unknown());
  change_order([](ProgramOrder& order) { order.assume_all_ended(); });
  const LockGuard guard(lock_);
  if (!memory.is_empty()) end_of_run_ = end_of_run;
  for (const auto& [context, queues] : queues_) {
    for (const QueueRef& queue : queues) {
      if (!queue->is_list() || queue->description.is_synchronous || queue->is_destroyed) continue;
      Ledger::Batch batch = ledger_.begin(*queue);
      ledger_.add_last(batch, command, nullptr, events_);
      accept(batch);
    }
  }
}

ze_result_t WorkModel::learn_from(WorkQueue& queue, DriverCall wait) {
  const Ledger::Moment moment = ledger_.now();
  const ze_result_t result = wait();
  if (result != ZE_RESULT_SUCCESS) return result;
  const LockGuard guard(lock_);
  ledger_.end_accepted(queue, moment);
  return result;
}

ze_result_t WorkModel::synchronize(WorkQueue& queue, DriverCall in_driver) {
  const WorkQueue::ProgramWait waiting(queue);
  return programs_wait([&](const ProgramOrder& order) { return order.clock_of(queue); },
                       [&] { return learn_from(queue, in_driver); });
}

ze_result_t WorkModel::synchronize(ze_device_handle_t device, DriverCall in_driver) {
  const Ledger::Moment moment = ledger_.now();
  const ze_result_t result =
      programs_wait([&](const ProgramOrder& order) { return order.clock_of(device); }, in_driver);
  if (result != ZE_RESULT_SUCCESS) return result;
  const LockGuard guard(lock_);
  for (const auto& [context, queues] : queues_) {
    for (const QueueRef& queue : queues) {
      if (queue->description.device == device) ledger_.end_accepted(*queue, moment);
    }
  }
  return result;
}

ze_result_t WorkModel::await_event(const void* handle, DriverCall in_driver) {
  Guard guard(lock_);
  EventRef event = events_.find(handle);
  const EventSnapshot before =
      event && event->signaller != nullptr ? EventSnapshot{event, event->version} : EventSnapshot{};
  guard.unlock();
  const ze_result_t result =
      programs_wait([&](const ProgramOrder& order) { return order.clock_of_event(handle); }, in_driver);
  if (result != ZE_RESULT_SUCCESS || !before.event) return result;
  guard.lock();
  if (before.still_holds() && event->signaller != nullptr) ledger_.end(*event->signaller);
  return result;
}

}  // namespace zemem
