// The lock, and the assertion on the order of ranks.
#include "support/lock.hpp"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace zemem {
namespace {

TEST(Lock, LetsOneThreadInAtATime) {
  Lock lock(LockRank::table);
  int count = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 2000; ++round) {
          const LockGuard guard(lock);
          const int before = count;
          if (round % 100 == 0) std::this_thread::yield();
          count = before + 1;
        }
      });
    }
  }
  EXPECT_EQ(count, 8000);
  EXPECT_TRUE(lock.is_free());
}

TEST(LockDeathTest, TakenOutOfOrderFailsAnAssertion) {
#ifdef NDEBUG
  GTEST_SKIP() << "assertions are on in the sanitizer builds";
#endif
  Lock earlier(LockRank::pool);
  Lock later(LockRank::arena);
  const LockGuard guard(later);
  EXPECT_FALSE(Lock::allows_slow_call());
  EXPECT_DEATH(earlier.lock(), "holds_none");
}

}  // namespace
}  // namespace zemem
