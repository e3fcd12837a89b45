// Knows whether work is in flight. It counts the submissions to each queue and immediate list, and
// learns that they have ended from the program's own waits. In doubt, work is in flight.
#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "provider/tracked_queue.hpp"
#include "support/lock.hpp"

namespace zemem {

using QueueRef = std::shared_ptr<TrackedQueue>;

// The work that was in flight at one moment. Empty if there was none.
class WorkMark {
 public:
  struct Part {
    QueueRef queue;
    Ticket ticket = 0;
  };

  void add(Part part) { parts_.push_back(std::move(part)); }
  void add(const WorkMark& other) { parts_.insert(parts_.end(), other.parts_.begin(), other.parts_.end()); }
  void clear() { parts_.clear(); }
  std::span<const Part> parts() const { return parts_; }
  // As far as is known, with no lock and no call to the driver.
  bool has_ended() const {
    for (const Part& part : parts_) {
      if (!part.queue->progress.has_ended(part.ticket)) return false;
    }
    return true;
  }

 private:
  std::vector<Part> parts_;
};

// What tells the host that one submission has ended, and what the submission waits for.
struct Signals {
  const void* signal = nullptr;  // an event or a fence
  std::span<const ze_event_handle_t> waits;
  bool is_barrier = false;      // it also waits for all that came before it on its list
  bool holds_up_later = false;  // all that comes after it on its list waits for it

  // As the last three arguments of an append.
  ze_event_handle_t event() const { return static_cast<ze_event_handle_t>(const_cast<void*>(signal)); }
  std::uint32_t wait_count() const { return static_cast<std::uint32_t>(waits.size()); }
  ze_event_handle_t* wait_events() const {
    return waits.empty() ? nullptr : const_cast<ze_event_handle_t*>(waits.data());
  }
};

class WorkTracker {
 public:
  // Changes with every submission, so two equal counts mean that no work was submitted between them.
  using SubmissionCount = std::uint32_t;

  // The lives of queues and immediate lists.
  QueueRef add(const TrackedQueue::Description& description);
  ze_result_t destroy(const QueueRef& queue, DriverCall in_driver);
  void forget_context(ze_context_handle_t context);
  void restart_in_child();

  // The program's calls.
  ze_result_t submit(const QueueRef& queue, const Signals& signals, DriverCall in_driver);
  ze_result_t synchronize(const QueueRef& queue, DriverCall in_driver);
  // For a wait on an event or a fence, or a query of one.
  ze_result_t await_signal(const void* signal, DriverCall in_driver);
  // Before the host resets an event or a fence, and before it destroys one.
  void note_reset(const void* signal);
  void forget_signal(const void* signal);
  // Before something other than one submission may signal an event, which then says nothing about any
  // command. A recorded list can be run at any time, so what it signals stays in doubt for good.
  enum class Until : std::uint8_t { reset, destroyed };
  void distrust_signal(const void* signal, Until until);
  // The program can now append to its immediate lists unseen. From here on they always count as busy.
  void lose_sight_of_lists() { has_lost_sight_ = true; }

  // These two take no lock.
  bool is_idle() const { return busy_queues_.load(std::memory_order_acquire) == 0 && !has_lost_sight_; }
  SubmissionCount submission_count() const { return submissions_.load(); }

  // The work of a context, and of a second one if that is not null.
  WorkMark mark(ze_context_handle_t context, ze_context_handle_t other = nullptr);
  // Waits in the driver for whatever is not known to have ended. Holds no lock meanwhile.
  ze_result_t wait(const WorkMark& mark, Timeout timeout);
  bool poll(const WorkMark& mark) { return wait(mark, Timeout::zero()) == ZE_RESULT_SUCCESS; }
  // Asks the driver about each busy command queue. Unlike an immediate list, a queue is not changed by that.
  void poll_queues();
  // True only if the driver itself says that the queue is busy for all of `timeout`, and this ticket is still
  // its latest.
  bool is_still_last_and_busy(const QueueRef& queue, Ticket ticket, Timeout timeout);
  // Makes the call only if no work is in flight, and lets none be submitted meanwhile. Else NOT_READY.
  ze_result_t call_if_idle(DriverCall in_driver);

 private:
  // The submission that will signal an event or a fence.
  struct Signaller {
    QueueRef queue;  // null if the signal can come from elsewhere too
    Ticket ticket = 0;
    bool follows_all_before = false;
    Until distrusted_until = Until::reset;
  };

  // These need the lock.
  template <typename Change>
  void change_progress(TrackedQueue& queue, Change change);
  bool follows_all_before(const QueueRef& queue, Ticket ticket, const Signals& signals) const;
  void note_signal(const QueueRef& queue, Ticket ticket, const Signals& signals);

  void end_submission(const QueueRef& queue, Ticket ticket, const Signals& signals, ze_result_t result);
  ze_result_t learn_from(const QueueRef& queue, DriverCall wait);
  ze_result_t wait_once(const QueueRef& queue, Timeout timeout);

  Lock lock_{LockRank::work};
  std::vector<QueueRef> queues_;
  std::unordered_map<const void*, Signaller> signallers_;
  unsigned submitting_threads_ = 0;
  std::atomic<unsigned> busy_queues_{0};
  std::atomic<SubmissionCount> submissions_{0};
  std::atomic<bool> has_lost_sight_{false};
};

}  // namespace zemem
