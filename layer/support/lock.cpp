#include "support/lock.hpp"

#include <array>
#include <chrono>
#include <thread>

namespace zemem {
namespace {
std::array<std::atomic<Lock*>, static_cast<std::size_t>(LockRank::count)> locks_by_rank{};
}  // namespace

Lock::Lock(LockRank rank) {
  std::atomic<Lock*>& first = locks_by_rank.at(static_cast<std::size_t>(rank));
  next_of_rank_ = first.load();
  while (!first.compare_exchange_weak(next_of_rank_, this)) {
  }
}

void Lock::wait_and_lock() {
  constexpr std::uint64_t spins = 2000;
  constexpr std::uint64_t yields = 100;
  for (std::uint64_t tries = 0; holder_.load(std::memory_order_relaxed) != nullptr || !try_lock(); ++tries) {
    if (tries >= spins + yields) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    } else if (tries >= spins) {
      std::this_thread::yield();
    }
  }
}

template <typename Visit>
void Lock::for_each(Visit visit, LockRank from, LockRank to) {
  for (auto rank = static_cast<std::size_t>(from); rank < static_cast<std::size_t>(to); ++rank) {
    for (Lock* lock = locks_by_rank.at(rank).load(); lock != nullptr; lock = lock->next_of_rank_)
      visit(*lock);
  }
}

bool Lock::any_held_by_this_thread() {
  bool held = false;
  for_each([&](const Lock& lock) { held |= lock.holder_.load(std::memory_order_relaxed) == this_thread(); });
  return held;
}

void Lock::lock_all(LockRank from, LockRank to) {
  for_each([](Lock& lock) { lock.lock(); }, from, to);
}

void Lock::unlock_all() {
  for_each([](Lock& lock) {
    // A lock made since the first of these was released is not ours.
    if (lock.holder_.load(std::memory_order_relaxed) == this_thread()) lock.unlock();
  });
}

}  // namespace zemem
