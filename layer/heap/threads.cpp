#include "heap/threads.hpp"

#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <thread>
#include <utility>

namespace zemem {

// A key's destructor runs after the thread's thread_local objects', so their frees still find the caches.
// A free from a later destructor enrolls the thread again.
Threads::Threads(Statistics& statistics) : statistics_(statistics) {
  const int error = pthread_key_create(&exit_key_, [](void* threads) {
    if (ThreadState* state = std::exchange(this_thread_state, nullptr))
      static_cast<Threads*>(threads)->retire(*state);
  });
  if (error != 0) throw std::system_error(error, std::generic_category(), "no thread key is left");
}

Threads::~Threads() {
  pthread_key_delete(exit_key_);
  this_thread_state = nullptr;
}

Threads::Pause::Pause(Threads& paused) : threads(paused) {
  for (ThreadState& state : threads.states_) state.lock.lock();
  threads.wait_until_all_have_left();
}

Threads::Pause::~Pause() {
  for (ThreadState& state : threads.states_) state.lock.unlock();
}

void Threads::wait_until_all_have_left() {
  const auto is_another = [](const ThreadState& state) {
    return state.thread_id != 0 && &state != this_thread_state;
  };
  if (!has_barrier_ || std::ranges::none_of(states_, is_another)) return;
  process_barrier();
  for (const ThreadState& state : states_) {
    while (state.is_entered.load(std::memory_order_acquire)) std::this_thread::yield();
  }
}

ThreadState& Threads::enroll() {
  if (pthread_setspecific(exit_key_, this) != 0) throw std::bad_alloc();
  const LockGuard guard(lock_);
  ThreadState& state = unused_ != nullptr ? *std::exchange(unused_, unused_->next_unused)
                                          : states_.emplace_back(states_.size(), statistics_);
  const LockGuard held(state.lock);
  state.can_enter = has_barrier_;
  state.thread_id = gettid();
  state.calls.clear();
  state.failure.clear();
  return *(this_thread_state = &state);
}

void Threads::retire(ThreadState& state) {
  if (is_exiting_.get()) return;
  std::vector<std::unique_ptr<ThreadCache>> caches;
  {
    const LockGuard held(state.lock);
    state.publish();
    for (const auto& cache : state.caches) cache->drain();
    caches.swap(state.caches);
    state.large_caches.drain_if([](const ThreadLargeCache&) { return true; }, true);
    state.reuse_rate.reset();
    state.detach_if([](const Pool&) { return true; });
  }
  for (const auto& cache : caches) cache->pool()->purge_if_due();
  const LockGuard guard(lock_);
  state.thread_id = 0;
  state.next_unused = std::exchange(unused_, &state);
}

void Threads::publish_all() {
  for_each([](ThreadState& state) { state.publish(); });
}

void Threads::drain(ze_context_handle_t context) {
  for_each([&](ThreadState& state) {
    for (const auto& cache : state.caches) {
      if (context == nullptr || cache->key().context == context) cache->drain();
    }
    state.publish();
  });
}

void Threads::detach_from_closed_pools() {
  for_each([](ThreadState& state) { state.detach_if([](const Pool& pool) { return !pool.is_open(); }); });
}

void Threads::restart_in_child() {
  // A thread may have raised its flag for a moment, only to find the lock taken.
  for (ThreadState& state : states_) state.leave();
  detach_from_closed_pools();
  unused_ = nullptr;
  for_each([&](ThreadState& state) {
    state.thread_id = &state == this_thread_state ? gettid() : 0;
    if (state.thread_id == 0) state.next_unused = std::exchange(unused_, &state);
    state.calls.clear();
    // The cached blocks are the parent's, and the shared caches have forgotten their quotas.
    state.large_caches = {};
  });
}

}  // namespace zemem
