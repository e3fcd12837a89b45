#include "sanitizer/late_completion.hpp"

#include <unistd.h>

#include <thread>

#include "support/no_cancellation.hpp"

namespace zemem {
namespace {

using namespace std::chrono_literals;

// The submitting thread may work for this long, or sleep for this long, before the truth is told. The time in
// which it waits for a processor does not count, so that a busy machine gives the same verdict.
constexpr auto longest_work = 250ms, longest_sleep = 50ms;
// A paused thread may be waiting for work that depends on the held one.
constexpr auto longest_delay = 10s;
// A program that asks this often, and submits nothing in between, is polling.
constexpr std::uint32_t queries_of_a_poll = 16;
constexpr int looks_at_idle_process = 2;
constexpr auto time_between_looks = 200us;
constexpr std::size_t most_submissions = 4096;

}  // namespace

LateCompletion::Pause::Pause(LateCompletion* owner) : owner_(owner) {
  if (owner_ == nullptr) return;
  const LockGuard guard(owner_->lock_);
  if (owner_->pauses_++ == 0) owner_->pause_start_ = Time::now();
}

LateCompletion::Pause::~Pause() {
  if (owner_ == nullptr) return;
  const LockGuard guard(owner_->lock_);
  owner_->ended_pauses_ = owner_->pauses_ == 1 ? owner_->paused_time() : owner_->ended_pauses_;
  --owner_->pauses_;
}

LateCompletion::Time::duration LateCompletion::paused_time() const {
  return pauses_ != 0 ? ended_pauses_ + (Time::now() - pause_start_) : ended_pauses_;
}

void LateCompletion::note_submission(const void* event, std::optional<OrderPoint> point) {
  const ThreadTimes times = event != nullptr && point ? times_of_thread(gettid()) : ThreadTimes{};
  const LockGuard guard(lock_);
  refused_queries_ = 0;
  submissions_.erase(event);
  if (event == nullptr || !point) return;
  if (submissions_.size() == most_submissions) submissions_.clear();
  submissions_[event] = {*point, gettid(), Time::now(), paused_time(), times};
}

bool LateCompletion::withholds(const void* event, std::chrono::nanoseconds timeout,
                               FunctionRef<bool(OrderPoint)> is_known) {
  std::unique_lock guard(lock_);
  const auto found = submissions_.find(event);
  if (found == submissions_.end()) return false;
  const Submission submission = found->second;
  const bool is_polling = timeout == 0ns && ++refused_queries_ > queries_of_a_poll;
  guard.unlock();
  const NoCancellation no_cancellation;
  const auto is_held = [&] { return !is_known(submission.point) && is_recent(submission); };
  if (timeout == 0ns) return !is_polling && is_held();
  if (submission.thread == gettid() || timeout < longest_delay) return false;
  // While any thread is busy, a sleeping one may only be waiting for its lock. Otherwise it may wait for the
  // caller.
  for (int idle_looks = 0; idle_looks < looks_at_idle_process && is_held();) {
    const bool is_busy = pauses_ != 0 || is_thread_busy(submission.thread) || is_another_thread_busy();
    idle_looks = is_busy ? 0 : idle_looks + 1;
    std::this_thread::sleep_for(time_between_looks);
  }
  return false;
}

bool LateCompletion::is_recent(const Submission& submission) {
  // The time that a thread has waited for a processor is added only once it has one.
  const bool is_uncertain = submission.thread != gettid() && is_thread_busy(submission.thread);
  const ThreadTimes times = times_of_thread(submission.thread);
  const LockGuard guard(lock_);
  const Time::duration age = Time::now() - submission.at, paused = paused_time() - submission.earlier_pauses;
  const Time::duration worked = times.running - submission.times.running;
  const Time::duration slept = age - paused - worked - (times.ready - submission.times.ready);
  return age < longest_delay && worked - paused < longest_work && (slept < longest_sleep || is_uncertain);
}

}  // namespace zemem
