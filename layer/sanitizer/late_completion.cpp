#include "sanitizer/late_completion.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "support/no_cancellation.hpp"

namespace zemem {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_delay = 250ms;
// A paused thread may be waiting for work that depends on the held one.
constexpr auto longest_delay_with_pauses = 10s;
// A program that asks this often, and submits nothing in between, is polling.
constexpr std::uint32_t queries_of_a_poll = 16;
// A thread that is only waiting for a lock sleeps for less than this.
constexpr int looks_at_a_sleeper = 3;
constexpr auto time_between_looks = 200us;
constexpr std::size_t most_submissions = 4096;

// False for one that sleeps, and so may be waiting for the caller.
bool is_busy(pid_t thread) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/self/task/{}/stat", thread)), status);
  // The state follows the thread's name, which is in brackets.
  const std::size_t state = status.rfind(") ");
  return state != std::string::npos && (status[state + 2] == 'R' || status[state + 2] == 'D');
}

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
  const LockGuard guard(lock_);
  refused_queries_ = 0;
  submissions_.erase(event);
  if (event == nullptr || !point) return;
  if (submissions_.size() == most_submissions) submissions_.clear();
  submissions_[event] = {*point, gettid(), Time::now(), paused_time()};
}

bool LateCompletion::withholds(const void* event, std::chrono::nanoseconds timeout,
                               FunctionRef<bool(OrderPoint)> is_known) {
  std::unique_lock guard(lock_);
  const auto found = submissions_.find(event);
  if (found == submissions_.end()) return false;
  const Submission submission = found->second;
  const bool is_polling = timeout == 0ns && ++refused_queries_ > queries_of_a_poll;
  guard.unlock();
  const auto is_held = [&] {
    if (is_known(submission.point)) return false;
    const LockGuard again(lock_);
    const Time::duration age = Time::now() - submission.at;
    return age < longest_delay_with_pauses &&
           age - (paused_time() - submission.earlier_pauses) < longest_delay;
  };
  if (timeout == 0ns) return !is_polling && is_held();
  if (submission.thread == gettid() || timeout < longest_delay_with_pauses) return false;
  const NoCancellation no_cancellation;
  for (int idle_looks = 0; idle_looks < looks_at_a_sleeper && is_held();) {
    idle_looks = pauses_ != 0 || is_busy(submission.thread) ? 0 : idle_looks + 1;
    std::this_thread::sleep_for(time_between_looks);
  }
  return false;
}

}  // namespace zemem
