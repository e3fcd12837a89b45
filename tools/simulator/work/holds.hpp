// Keeps a worker from starting a command on a watched block while the host may be about to touch that block.
// A running command has the block open, so the host's access would be seen in some runs and not in others.
//
// Unless it says otherwise, everything here is called under the simulator's lock.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "simulator/work/command.hpp"

namespace zemem::sim {

class Holds {
 public:
  // What a command gets when it is submitted.
  struct Ticket {
    std::uint64_t releases = 0;
    std::chrono::steady_clock::time_point expiry;
  };
  Ticket new_ticket();

  // Returns when the command may start, and lets go of the lock until then.
  void hold(const Action& action, Ticket ticket);

  // Lives while a thread waits. Nothing is held until `done` is true, and what is left then is held again.
  class Waiter {
   public:
    Waiter(Holds& holds, const std::function<bool()>& done);
    Waiter(const Waiter&) = delete;
    ~Waiter();

   private:
    Holds& holds_;
    const std::function<bool()>& done_;
  };

  // The host has asked about work that has not ended.
  void note_failed_query();
  // Lets all that has been submitted start. This needs no lock.
  void release_all();
  // The threads that waited do not exist in a forked child.
  void restart_in_child();

 private:
  void wake();

  std::vector<const std::function<bool()>*> waiters_;
  std::uint32_t failed_queries_ = 0;  // since the last submission
  std::atomic<std::uint64_t> releases_{0};
  // The handler of a fault wakes workers, and cannot take the simulator's lock.
  std::mutex wake_lock_;
  std::condition_variable woken_;
  std::atomic<std::uint64_t> wakes_{0};
};

}  // namespace zemem::sim
