// Keeps a program from learning by luck that a command has ended.
//
// Runtimes ask in passing whether earlier work is done, and their helper threads wait for it. Where the
// answer is yes, later commands rightly need no dependency, so a missing one would show only in some runs. On
// the simulator the answer is therefore "not yet" for as long as the submitting thread is busy, as with a
// slow GPU.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <unordered_map>

#include "sanitizer/thread_activity.hpp"
#include "support/function_ref.hpp"
#include "support/lock.hpp"
#include "work/program_order.hpp"

namespace zemem {

class LateCompletion {
 public:
  // Lives while a thread does work of zemem's that a GPU's driver would not take so long for, such as a
  // kernel's build. The thread counts as busy although it may sleep, and the time does not count.
  class Pause {
   public:
    explicit Pause(LateCompletion* owner);
    Pause(const Pause&) = delete;
    ~Pause();

   private:
    LateCompletion* owner_;  // may be null
  };

  // This thread submits a command that signals the event. With no point, the command's end is not held back.
  void note_submission(const void* event, std::optional<OrderPoint> point);
  // Before the program waits for an event, or asks about it with a timeout of 0. It may block for a while.
  // True if the answer is to be "not yet". `is_known` tells whether the program has learnt of a command's end
  // otherwise.
  bool withholds(const void* event, std::chrono::nanoseconds timeout, FunctionRef<bool(OrderPoint)> is_known);

 private:
  using Time = std::chrono::steady_clock;

  struct Submission {
    OrderPoint point;
    pid_t thread = 0;
    Time::time_point at;
    Time::duration earlier_pauses{};
    ThreadTimes times;
  };

  bool is_recent(const Submission& submission);
  // This needs the lock.
  Time::duration paused_time() const;

  Lock lock_{LockRank::table};
  std::unordered_map<const void*, Submission> submissions_;
  std::uint32_t refused_queries_ = 0;  // since the last submission
  std::atomic<std::uint32_t> pauses_{0};
  Time::time_point pause_start_;
  Time::duration ended_pauses_{};
};

}  // namespace zemem
