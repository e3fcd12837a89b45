#include "runtime/cache_decay.hpp"

#include <chrono>
#include <thread>

#include "support/background_thread.hpp"
#include "support/best_effort.hpp"

namespace zemem {
namespace {

constexpr std::chrono::seconds epoch{1};
constexpr std::uint32_t epochs_to_live = 10;

}  // namespace

void CacheDecay::start() {
  const auto body = [](void* self) -> void* {
    static_cast<CacheDecay*>(self)->run();
    return nullptr;
  };
  // If no thread can be started, the cache is still bounded and is still emptied when memory is short. So the
  // failure is ignored, and not retried at each free.
  start_background_thread("zemem cache", body, this);
}

void CacheDecay::run() {
  for (;;) {
    std::this_thread::sleep_for(epoch);
    if (is_last_thread()) return;
    const LockGuard guard(lock_);
    if (is_stopped_) return;
    // From here on a wake() keeps the thread running, even if the caches were found empty just before it.
    state_ = State::may_end;
    bool has_more = true;
    best_effort([&] { has_more = decay_(epochs_to_live); });
    // Once the main thread has ended, a background thread must not end early anyway, so this one keeps
    // working.
    if (State expected = State::may_end;
        !has_more && !has_main_thread_ended() && state_.compare_exchange_strong(expected, State::no_thread))
      return;
  }
}

void CacheDecay::stop() {
  is_stopped_ = true;
  state_ = State::wanted;
}

void CacheDecay::restart_in_child() {
  if (!is_stopped_) state_ = State::no_thread;
}

}  // namespace zemem
