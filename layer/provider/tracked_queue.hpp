// A command queue or an immediate list: how far its work has come, and how to wait for it without disturbing
// the program.
#pragma once

#include <level_zero/ze_api.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <shared_mutex>

#include "provider/next.hpp"

namespace zemem {

// Numbers the submissions to one queue, from 1.
using Ticket = std::uint64_t;

using Timeout = std::chrono::duration<std::uint64_t, std::nano>;
inline constexpr Timeout no_timeout = Timeout::max();

// Which of a queue's submissions are known to have ended. Changed only under the WorkTracker's lock.
class Progress {
 public:
  bool has_ended(Ticket ticket) const { return ended_.load(std::memory_order_acquire) >= ticket; }
  // The latest ticket that the driver is sure to have.
  Ticket submitted() const { return submitted_.load(std::memory_order_acquire); }
  bool is_busy() const { return !has_ended(submitted()); }

  // No later submission has even begun.
  bool is_latest(Ticket ticket) const { return issued_ == ticket; }

  // Around the driver's call. Two threads may be in it at once, and the driver takes them in either order.
  Ticket begin_submission() {
    ++calls_;
    return ++issued_;
  }
  void end_submission() {
    if (--calls_ == 0) submitted_.store(issued_, std::memory_order_release);
  }

  void end_all_up_to(Ticket ticket);
  // Without those before it, as commands may end out of order.
  void end_one(Ticket ticket);

 private:
  std::atomic<Ticket> submitted_{0};
  std::atomic<Ticket> ended_{0};   // with all before it
  std::uint64_t ended_early_ = 0;  // bit 0 stands for the ticket after ended_
  Ticket issued_ = 0;
  unsigned calls_ = 0;
};

class TrackedQueue {
 public:
  struct Description {
    ze_context_handle_t context = nullptr;  // null for a queue of the layer's own
    ze_device_handle_t device = nullptr;
    ze_command_queue_handle_t queue = nullptr;  // one of these two
    ze_command_list_handle_t list = nullptr;
    bool is_synchronous = false;  // a submission returns when its work has ended
    bool is_in_order = false;
  };

  explicit TrackedQueue(const Description& description);

  const Description& description() const { return description_; }
  bool is_list() const { return description_.list != nullptr; }

  // Held around each of the program's appends to an immediate list. Waiting for a list changes it, in old and
  // new drivers alike, and a list must never be changed by two threads at once.
  std::mutex& append_mutex() { return append_mutex_; }

  // Lasts while the program itself waits for the list. The layer then keeps out, and learns from that wait.
  class ProgramWait {
   public:
    explicit ProgramWait(TrackedQueue& queue) : queue_(queue) {
      ++queue_.program_waits_;
      // Lets a turn of the layer's that has begun end first.
      if (queue_.is_layers_turn_) const std::lock_guard turn(queue_.append_mutex_);
    }
    ProgramWait(const ProgramWait&) = delete;
    ProgramWait& operator=(const ProgramWait&) = delete;
    ~ProgramWait() { --queue_.program_waits_; }

   private:
    TrackedQueue& queue_;
  };

  // Asks the driver. SUCCESS means that all work submitted before this call has ended. NOT_READY may come
  // before the timeout is over. `may_touch_list` is false where appends can bypass append_mutex().
  // `*has_asked` is set if the result is the driver's own about this queue alone.
  ze_result_t wait(Timeout timeout, bool may_touch_list, bool* has_asked = nullptr);
  // Destroys the driver's object once no thread waits on it. If that succeeds, none will.
  ze_result_t close(DriverCall destroy);

  Progress progress;

 private:
  ze_result_t wait_for_list(Timeout timeout, bool may_touch_list, bool* has_asked);
  ze_result_t wait_behind_barrier(Timeout timeout);

  const Description description_;
  bool can_synchronize_list_ = false;  // from API 1.6 on
  std::mutex append_mutex_;
  std::atomic<unsigned> program_waits_{0};
  std::atomic<bool> is_layers_turn_{false};
  std::shared_mutex life_;
  bool is_closed_ = false;
};

}  // namespace zemem
