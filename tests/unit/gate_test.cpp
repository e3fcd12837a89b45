// The gate, in front of a driver that answers with whatever address the test chooses.
#include "driver/gate.hpp"

#include <gtest/gtest.h>

#include "driver/next.hpp"

namespace zemem {
namespace {

TEST(Gate, FindsAnOverlapOfOneByteOnEitherSideAndNoneBetweenNeighbours) {
  // Static, because a lock is never destroyed.
  static const Settings settings = [] {
    Settings quiet = default_settings();
    quiet.log_level = LogLevel::off;
    return quiet;
  }();
  static Accounts accounts(settings);
  static Reporting reporting(settings);
  static Gate gate(accounts, reporting);
  // The gate passes on what *pptr held, and this driver leaves it there.
  next::alloc_host.set([](auto...) { return ZE_RESULT_SUCCESS; });
  next::free.set([](auto...) { return ZE_RESULT_SUCCESS; });

  constexpr Range live{1000, 100};
  ASSERT_FALSE(gate.allocate({.size = live.size, .given = live.base}, StackId::none).overlaps);
  const auto overlaps = [](Range fresh) {
    const bool found = gate.allocate({.size = fresh.size, .given = fresh.base}, StackId::none).overlaps;
    gate.release({fresh.base, fresh.size}, nullptr, FreePolicy::plain);
    return found;
  };
  EXPECT_FALSE(overlaps({990, 10}));
  EXPECT_TRUE(overlaps({990, 11}));
  EXPECT_TRUE(overlaps({990, 200}));
  EXPECT_TRUE(overlaps({1000, 1}));
  EXPECT_TRUE(overlaps({1099, 10}));
  EXPECT_FALSE(overlaps({1100, 10}));
}

}  // namespace
}  // namespace zemem
