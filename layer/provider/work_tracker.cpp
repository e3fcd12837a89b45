#include "provider/work_tracker.hpp"

#include <algorithm>
#include <limits>
#include <thread>

#include "support/best_effort.hpp"

namespace zemem {
namespace {

constexpr Ticket last_ticket = std::numeric_limits<Ticket>::max() / 2;

}  // namespace

template <typename Change>
void WorkTracker::change_progress(TrackedQueue& queue, Change change) {
  const bool was_busy = queue.progress.is_busy();
  change(queue.progress);
  const unsigned busy = busy_queues_.load(std::memory_order_relaxed) + (queue.progress.is_busy() ? 1 : 0);
  busy_queues_.store(busy - (was_busy ? 1 : 0), std::memory_order_release);
}

QueueRef WorkTracker::add(const TrackedQueue::Description& description) {
  auto queue = std::make_shared<TrackedQueue>(description);
  const LockGuard guard(lock_);
  return queues_.emplace_back(std::move(queue));
}

ze_result_t WorkTracker::destroy(const QueueRef& queue, DriverCall in_driver) {
  const ze_result_t result = queue->close(in_driver);
  if (result != ZE_RESULT_SUCCESS) return result;
  const LockGuard guard(lock_);
  change_progress(*queue, [](Progress& progress) { progress.end_all_up_to(last_ticket); });
  std::erase(queues_, queue);
  return result;
}

void WorkTracker::forget_context(ze_context_handle_t context) {
  const LockGuard guard(lock_);
  std::erase_if(queues_, [&](const QueueRef& queue) {
    if (queue->description().context != context) return false;
    change_progress(*queue, [](Progress& progress) { progress.end_all_up_to(last_ticket); });
    return true;
  });
}

// The parent's work is not this process's to wait for.
void WorkTracker::restart_in_child() {
  for (const QueueRef& queue : queues_)
    change_progress(*queue, [](Progress& progress) { progress.end_all_up_to(progress.submitted()); });
  submitting_threads_ = 0;
}

ze_result_t WorkTracker::submit(const QueueRef& queue, const Signals& signals, DriverCall in_driver) {
  std::unique_lock turn(queue->append_mutex(), std::defer_lock);
  if (queue->is_list()) turn.lock();
  Ticket ticket = 0;
  {
    const LockGuard guard(lock_);
    ++submitting_threads_;
    submissions_.store(submissions_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    ticket = queue->progress.begin_submission();
  }
  ze_result_t result{};
  try {
    result = in_driver();
  } catch (...) {
    // The work may or may not have been submitted, so it counts.
    end_submission(queue, ticket, {}, ZE_RESULT_SUCCESS);
    throw;
  }
  end_submission(queue, ticket, signals, result);
  return result;
}

void WorkTracker::end_submission(const QueueRef& queue, Ticket ticket, const Signals& signals,
                                 ze_result_t result) {
  const LockGuard guard(lock_);
  --submitting_threads_;
  change_progress(*queue, [&](Progress& progress) {
    progress.end_submission();
    if (queue->description().is_synchronous) progress.end_all_up_to(ticket);
    if (result != ZE_RESULT_SUCCESS) progress.end_one(ticket);
  });
  if (result == ZE_RESULT_SUCCESS && signals.signal != nullptr)
    best_effort([&] { note_signal(queue, ticket, signals); });
}

bool WorkTracker::follows_all_before(const QueueRef& queue, Ticket ticket, const Signals& signals) const {
  if (queue->description().is_in_order || signals.is_barrier || queue->progress.has_ended(ticket - 1))
    return true;
  // SYCL keeps the order on an ordinary list by having each command wait for the event of the one before.
  return std::ranges::any_of(signals.waits, [&](const void* event) {
    const auto found = signallers_.find(event);
    return found != signallers_.end() && found->second.queue == queue && found->second.ticket == ticket - 1 &&
           found->second.follows_all_before;
  });
}

void WorkTracker::note_signal(const QueueRef& queue, Ticket ticket, const Signals& signals) {
  const Signaller signaller{queue, ticket, follows_all_before(queue, ticket, signals)};
  const auto [entry, is_new] = signallers_.try_emplace(signals.signal, signaller);
  // Without a reset in between, the signal may still be that of the earlier submission.
  if (!is_new) entry->second.queue.reset();
}

ze_result_t WorkTracker::synchronize(const QueueRef& queue, DriverCall in_driver) {
  const TrackedQueue::ProgramWait waiting(*queue);
  return learn_from(queue, in_driver);
}

ze_result_t WorkTracker::learn_from(const QueueRef& queue, DriverCall wait) {
  const Ticket submitted = queue->progress.submitted();
  const ze_result_t result = wait();
  if (result == ZE_RESULT_SUCCESS && !queue->progress.has_ended(submitted)) {
    const LockGuard guard(lock_);
    change_progress(*queue, [&](Progress& progress) { progress.end_all_up_to(submitted); });
  }
  return result;
}

ze_result_t WorkTracker::await_signal(const void* signal, DriverCall in_driver) {
  if (is_idle()) return in_driver();
  // Looked up first, as another thread may use the event again as soon as it is signalled.
  Signaller signaller;
  {
    const LockGuard guard(lock_);
    if (const auto found = signallers_.find(signal); found != signallers_.end()) signaller = found->second;
  }
  const ze_result_t result = in_driver();
  if (result != ZE_RESULT_SUCCESS || !signaller.queue) return result;
  const LockGuard guard(lock_);
  // The host may have signalled the event meanwhile.
  const auto found = signallers_.find(signal);
  if (found == signallers_.end() || found->second.queue != signaller.queue) return result;
  change_progress(*signaller.queue, [&](Progress& progress) {
    signaller.follows_all_before ? progress.end_all_up_to(signaller.ticket)
                                 : progress.end_one(signaller.ticket);
  });
  return result;
}

void WorkTracker::forget_signal(const void* signal) {
  const LockGuard guard(lock_);
  signallers_.erase(signal);
}

void WorkTracker::note_reset(const void* signal) {
  const LockGuard guard(lock_);
  const auto found = signallers_.find(signal);
  if (found != signallers_.end() && found->second.distrusted_until == Until::reset) signallers_.erase(found);
}

void WorkTracker::distrust_signal(const void* signal, Until until) {
  const LockGuard guard(lock_);
  Signaller& signaller = signallers_[signal];
  signaller = {.distrusted_until = std::max(signaller.distrusted_until, until)};
}

WorkMark WorkTracker::mark(ze_context_handle_t context, ze_context_handle_t other) {
  WorkMark mark;
  if (is_idle()) return mark;
  const LockGuard guard(lock_);
  for (const QueueRef& queue : queues_) {
    const TrackedQueue::Description& description = queue->description();
    if (description.context != context && (other == nullptr || description.context != other)) continue;
    if (has_lost_sight_ && queue->is_list() && !description.is_synchronous) {
      // Stands for whatever was appended unseen.
      change_progress(*queue, [](Progress& progress) {
        progress.begin_submission();
        progress.end_submission();
      });
    }
    if (queue->progress.is_busy()) mark.add({queue, queue->progress.submitted()});
  }
  return mark;
}

ze_result_t WorkTracker::wait_once(const QueueRef& queue, Timeout timeout) {
  return learn_from(queue, [&] { return queue->wait(timeout, !has_lost_sight_); });
}

ze_result_t WorkTracker::wait(const WorkMark& mark, Timeout timeout) {
  assert(Lock::allows_slow_call());
  using Clock = std::chrono::steady_clock;
  const bool has_deadline = timeout != no_timeout && timeout != Timeout::zero();
  const Clock::time_point start = has_deadline ? Clock::now() : Clock::time_point{};
  for (const auto& [queue, ticket] : mark.parts()) {
    while (!queue->progress.has_ended(ticket)) {
      const ze_result_t result = wait_once(queue, timeout);
      if (result == ZE_RESULT_SUCCESS) break;
      const bool is_out_of_time = has_deadline ? Clock::now() - start >= timeout : timeout != no_timeout;
      if (result != ZE_RESULT_NOT_READY || is_out_of_time) return result;
      // An immediate list is waited for in turns, and the program's appends get theirs now.
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
  return ZE_RESULT_SUCCESS;
}

void WorkTracker::poll_queues() {
  if (is_idle()) return;
  std::vector<QueueRef> busy;
  {
    const LockGuard guard(lock_);
    std::ranges::copy_if(queues_, std::back_inserter(busy), [](const QueueRef& queue) {
      return !queue->is_list() && queue->progress.is_busy();
    });
  }
  for (const QueueRef& queue : busy) wait_once(queue, Timeout::zero());
}

bool WorkTracker::is_still_last_and_busy(const QueueRef& queue, Ticket ticket, Timeout timeout) {
  const auto is_last = [&] {
    const LockGuard guard(lock_);
    return !has_lost_sight_ && queue->progress.is_latest(ticket);
  };
  bool has_asked = false;
  return is_last() &&
         learn_from(queue, [&] { return queue->wait(timeout, true, &has_asked); }) == ZE_RESULT_NOT_READY &&
         has_asked && is_last();
}

ze_result_t WorkTracker::call_if_idle(DriverCall in_driver) {
  poll_queues();
  const LockGuard guard(lock_);
  return is_idle() && submitting_threads_ == 0 ? in_driver() : ZE_RESULT_NOT_READY;
}

}  // namespace zemem
