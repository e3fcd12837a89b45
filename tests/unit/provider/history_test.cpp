// Memory over time, in bounded space.
#include "provider/history.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace zemem {
namespace {

TEST(History, StaysBoundedAndKeepsThePeakAndTheEnd) {
  History history;
  for (Bytes step = 0; step < 200000; ++step)
    history.add({static_cast<double>(step) / 1000, step == 777 ? GiB : step % 100});
  const auto samples = history.samples();
  EXPECT_LE(samples.size(), 512U);
  EXPECT_GE(samples.size(), 100U);
  EXPECT_TRUE(std::ranges::is_sorted(samples, {}, &snapshot::Sample::seconds));
  EXPECT_EQ(std::ranges::max(samples, {}, &snapshot::Sample::held).held, GiB);
  EXPECT_EQ(samples.back().held, 99U);
}

}  // namespace
}  // namespace zemem
