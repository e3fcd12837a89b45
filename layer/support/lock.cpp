#include "support/lock.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <span>
#include <utility>

namespace zemem {
namespace {

constexpr std::size_t index_of(LockRank rank) { return static_cast<std::size_t>(rank); }

// The head of a list for each rank.
std::array<std::atomic<Lock*>, index_of(LockRank::count)> locks_by_rank{};

// How many locks of each rank this thread holds. Kept only where assertions are on.
thread_local std::array<std::uint16_t, index_of(LockRank::count)> held_by_rank{};

bool holds_none(LockRank from, LockRank to) {
  return std::all_of(held_by_rank.begin() + index_of(from), held_by_rank.begin() + index_of(to),
                     [](unsigned held) { return held == 0; });
}

}  // namespace

Lock::Lock(LockRank rank) : rank_(rank) {
  std::atomic<Lock*>& first = locks_by_rank.at(index_of(rank));
  next_of_rank_ = first.load();
  while (!first.compare_exchange_weak(next_of_rank_, this)) {
  }
}

Lock::~Lock() {
  Lock* before = this;
  if (locks_by_rank.at(index_of(rank_)).compare_exchange_strong(before, next_of_rank_)) return;
  while (before->next_of_rank_ != this) before = before->next_of_rank_;
  before->next_of_rank_ = next_of_rank_;
}

void Lock::wait_and_acquire() {
  while (state_.exchange(State::contended, std::memory_order_acquire) != State::free)
    state_.wait(State::contended, std::memory_order_relaxed);
}

void Lock::wake_a_waiter() { state_.notify_one(); }

void Lock::check_order(LockRank rank) {
  assert(holds_none(rank == LockRank::thread ? LockRank::pool : rank, LockRank::count));
  ++held_by_rank.at(index_of(rank));
}

void Lock::forget_rank(LockRank rank) { --held_by_rank.at(index_of(rank)); }

bool Lock::allows_slow_call() { return holds_none(LockRank::quarantine, LockRank::unwinder); }

void Lock::lock_all(LockRank from, LockRank to) {
  if (from == LockRank{}) ++held_count;
  for (std::size_t rank = index_of(from); rank < index_of(to); ++rank) {
    for (Lock* lock = locks_by_rank.at(rank); lock != nullptr; lock = lock->next_of_rank_) {
      lock->acquire();
      lock->is_held_for_fork_ = true;
    }
  }
}

// Unlocks in reverse order of rank, so that another thread's fork can begin only when this one has released
// everything.
void Lock::unlock_all() {
  for (std::size_t rank = index_of(LockRank::count); rank-- > 0;) {
    for (Lock* lock = locks_by_rank.at(rank); lock != nullptr; lock = lock->next_of_rank_) {
      // A lock that was created after lock_all() was never taken.
      if (std::exchange(lock->is_held_for_fork_, false)) lock->release();
    }
  }
  --held_count;
}

}  // namespace zemem
