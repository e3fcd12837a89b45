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

TEST(History, ShowsWhereRequestedBytesStayedAfterABurst) {
  History history;
  for (int step = 0; step < 5000; ++step) history.add({step * 1e-3, GiB, step % 2 * GiB});
  for (Bytes requested = GiB; requested >= GiB / 2; requested -= MiB) history.add({5, GiB, requested});
  history.add({9, GiB, GiB});
  const std::vector<snapshot::Sample> samples = history.samples();
  EXPECT_EQ(std::prev(std::ranges::upper_bound(samples, 7.0, {}, &snapshot::Sample::seconds))->requested,
            GiB / 2);
}

}  // namespace
}  // namespace zemem
