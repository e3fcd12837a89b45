// Releases cached large blocks that have been unused for about ten seconds, even if the process makes no
// further call. A background thread does this, and exists only while something is cached.
#pragma once

#include <atomic>
#include <functional>

#include "support/lock.hpp"

namespace zemem {

class CacheDecay {
 public:
  // The thread calls `decay(age)` once a second. That function releases the blocks that have been cached for
  // `age` such calls, and returns whether anything is still cached.
  explicit CacheDecay(std::function<bool(std::uint32_t age)> decay) : decay_(std::move(decay)) {}

  // Call this when a block goes into an empty cache.
  void wake() {
    if (state_.load() != State::wanted && state_.exchange(State::wanted) == State::no_thread) start();
  }
  // Call both of these before the drivers are unloaded. stop() takes no lock.
  void stop();
  void wait_for_last_call() { const LockGuard guard(lock_); }
  void restart_in_child();

 private:
  enum class State : std::uint8_t { no_thread, may_end, wanted };

  void start();
  void run();

  const std::function<bool(std::uint32_t)> decay_;
  std::atomic<State> state_{State::no_thread};
  Lock lock_{LockRank::cache_decay};
  std::atomic<bool> is_stopped_{false};
};

}  // namespace zemem
