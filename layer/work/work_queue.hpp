// A command queue or an immediate list, with its unfinished commands.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "work/markers.hpp"
#include "work/submission.hpp"

namespace zemem {

// The commands at the end of an immediate list that signal no event, and that a blocking free may have to
// wait for. Waiting for the list itself is no substitute, because that also waits for everything appended
// later.
class Unwatched {
 public:
  void add(const MemoryUse& use, Ticket ticket);
  void clear();
  Ticket latest() const { return latest_; }
  // Whether each free that waits for one of these commands would also wait for a command with this use.
  bool is_within(const MemoryUse& use) const;

 private:
  Ticket latest_ = 0;
  IndirectAccess indirect_ = 0;
  std::vector<Address> blocks_;
};

class WorkQueue : public std::enable_shared_from_this<WorkQueue> {
 public:
  explicit WorkQueue(const QueueDescription& described) : description(described) {}

  const QueueDescription description;
  bool is_list() const { return description.list != nullptr; }

  // These need the WorkModel's lock.
  std::map<Ticket, Submission> unfinished;
  ListOrder order{description.is_in_order, 0};
  Unwatched unwatched;
  // Like `unwatched`, but including commands that signal an event of the program's. The program may still
  // reset that event, so the layer cannot rely on it before a command that could be blocked indefinitely.
  Unwatched unmarked;
  Markers markers{description};
  // A program may never wait in a way that the layer sees. To keep the records from piling up, the layer
  // queries the driver each time that their number has grown by this much.
  static constexpr std::size_t review_interval = 256;
  std::size_t review_at = review_interval;
  bool is_marker_wanted = false;

  Submission* find(Ticket ticket) {
    const auto found = unfinished.find(ticket);
    return found == unfinished.end() ? nullptr : &found->second;
  }

  // Held around each change of an immediate list, as two threads must never change one at once. Waiting for a
  // list counts as a change, in old and new drivers alike. Holding it also keeps the list or queue from being
  // destroyed.
  std::mutex call_mutex;
  std::atomic<bool> is_destroyed{false};

  // Exists while the program itself waits for the list. The layer makes no call on the list meanwhile, and
  // uses the result of the program's wait instead.
  class ProgramWait {
   public:
    explicit ProgramWait(WorkQueue& queue) : queue_(queue) {
      ++queue_.program_waits_;
      // Blocks until a call that the layer is making on this list has returned.
      if (queue_.is_layer_calling_) const std::lock_guard returned(queue_.call_mutex);
    }
    ProgramWait(const ProgramWait&) = delete;
    ProgramWait& operator=(const ProgramWait&) = delete;
    ~ProgramWait() { --queue_.program_waits_; }

   private:
    WorkQueue& queue_;
  };

  // Tries to take `call_mutex` for one of the layer's own calls, from any thread. It never blocks, because
  // the program's append may hold `call_mutex` while it waits in the driver.
  class LayerAccess {
   public:
    explicit LayerAccess(WorkQueue& queue) : queue_(queue), lock_(queue.call_mutex, std::try_to_lock) {
      if (lock_) queue_.is_layer_calling_ = true;
    }
    LayerAccess(const LayerAccess&) = delete;
    LayerAccess& operator=(const LayerAccess&) = delete;
    ~LayerAccess() {
      if (lock_) queue_.is_layer_calling_ = false;
    }
    explicit operator bool() const {
      return lock_ && !queue_.is_destroyed && (!queue_.is_list() || queue_.program_waits_ == 0);
    }

   private:
    WorkQueue& queue_;
    std::unique_lock<std::mutex> lock_;
  };

 private:
  std::atomic<unsigned> program_waits_{0};
  std::atomic<bool> is_layer_calling_{false};
};

using QueueRef = std::shared_ptr<WorkQueue>;

}  // namespace zemem
