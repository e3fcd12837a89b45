// One memory's call sites: live, at the peak, and over time.
#include "telemetry/site_table.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

namespace zemem {
namespace {

using BytesByStack = std::map<std::uint32_t, Bytes>;

BytesByStack bytes_by_stack(const snapshot::Profile& profile) {
  BytesByStack bytes;
  for (const snapshot::Site& site : profile.sites) bytes[site.stack.value_or(0)] += site.bytes;
  return bytes;
}

// A memory and its table. Blocks of stack 0 were not sampled: they count in the usage alone.
struct ProfiledMemory {
  void change(std::uint32_t stack, std::int64_t bytes, double seconds) {
    usage.held = usage.requested += bytes;
    usage.peak_requested = std::max(usage.peak_requested, usage.requested);
    if (stack != 0)
      table.apply({StackId{stack}, Kind::device, bytes, bytes > 0 ? 1.0 : -1.0}, usage, seconds);
  }

  SiteTable table;
  snapshot::Usage usage;
};

TEST(SiteTable, AgreesWithACopyTakenAtEachPeak) {
  std::mt19937 random(3);
  ProfiledMemory memory;
  BytesByStack live;
  BytesByStack at_peak;
  const auto sampled = [](BytesByStack bytes) {
    std::erase_if(bytes, [](const auto& entry) { return entry.first == 0 || entry.second == 0; });
    return bytes;
  };
  for (int step = 0; step < 3000; ++step) {
    const std::uint32_t stack = random() % 6;
    const auto bytes =
        static_cast<std::int64_t>(random() % 9 == 0 ? -(live[stack] / 2) : 1 + random() % 5000);
    const Bytes highest = memory.usage.peak_requested;
    memory.change(stack, bytes, step);
    live[stack] += bytes;
    if (memory.usage.requested > highest) at_peak = live;
    if (step % 7 != 0) continue;
    ASSERT_EQ(bytes_by_stack(memory.table.peak(memory.usage)), sampled(at_peak)) << step;
    ASSERT_EQ(bytes_by_stack(memory.table.live(memory.usage, 0)), sampled(live)) << step;
  }
}

TEST(SiteTable, KeepsABoundedHistoryWithItsQuietStretchesAndItsPeak) {
  ProfiledMemory memory;
  for (std::uint32_t step = 0; step < 5000; ++step) memory.change(1 + step % 50, 1000, step * 1e-3);
  memory.change(60, GiB, 5);
  memory.change(60, -static_cast<std::int64_t>(GiB), 5.0001);
  for (std::uint32_t step = 0; step < 4000; ++step) memory.change(1 + step % 50, -1000, 60 + step * 1e-3);

  const std::vector<snapshot::GrowthSample> growth = memory.table.growth();
  EXPECT_LE(growth.size(), SiteTable::most_samples + 2);
  EXPECT_TRUE(std::ranges::is_sorted(growth, {}, &snapshot::GrowthSample::seconds));
  const auto total_at = [&](double seconds) {
    const snapshot::GrowthSample& sample =
        *std::prev(std::ranges::upper_bound(growth, seconds, {}, &snapshot::GrowthSample::seconds));
    EXPECT_LE(sample.largest.size(), SiteTable::most_sites_in_sample);
    Bytes total = sample.other_bytes;
    for (const snapshot::SiteBytes& site : sample.largest) total += site.bytes;
    return total;
  };
  EXPECT_NEAR(total_at(2.5), 2'500'000, 250'000);
  EXPECT_EQ(total_at(5), GiB + 5'000'000);
  EXPECT_EQ(total_at(30), 5'000'000U);
  EXPECT_EQ(total_at(99), 1'000'000U);
}

}  // namespace
}  // namespace zemem
