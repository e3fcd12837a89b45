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

BytesByStack bytes_in_sample(const SampledSites& history, std::size_t sample) {
  BytesByStack bytes;
  for (const SiteHistory& site : history.sites) {
    const auto next = std::ranges::upper_bound(site.steps, sample, {}, &SiteHistory::Step::sample);
    if (next != site.steps.begin() && std::prev(next)->bytes != 0)
      bytes[site.stack.value_or(0)] = std::prev(next)->bytes;
  }
  return bytes;
}

TEST(SiteTable, KeepsABoundedHistoryWithItsQuietStretchesAndItsPeak) {
  ProfiledMemory memory;
  for (std::uint32_t step = 0; step < 5000; ++step) memory.change(1 + step % 50, 1000, step * 1e-3);
  memory.change(60, GiB, 5);
  memory.change(60, -static_cast<std::int64_t>(GiB), 5.0001);
  for (std::uint32_t step = 0; step < 4000; ++step) memory.change(1 + step % 50, -1000, 60 + step * 1e-3);

  const SampledSites history = memory.table.history();
  EXPECT_LE(history.seconds.size(), SiteTable::most_samples + 2);
  EXPECT_TRUE(std::ranges::is_sorted(history.seconds));
  for (const SiteHistory& site : history.sites) EXPECT_LE(site.steps.size(), history.seconds.size());
  const auto total_at = [&](double seconds) {
    const auto sample = std::ranges::upper_bound(history.seconds, seconds) - history.seconds.begin() - 1;
    Bytes total = 0;
    for (const auto& [stack, bytes] : bytes_in_sample(history, sample)) total += bytes;
    return total;
  };
  EXPECT_NEAR(total_at(2.5), 2'500'000, 250'000);
  EXPECT_EQ(total_at(5), GiB + 5'000'000);
  EXPECT_EQ(total_at(30), 5'000'000U);
  EXPECT_EQ(total_at(99), 1'000'000U);
}

TEST(SiteTable, HasEverySiteInEachSampleAsItWasAtThatTime) {
  std::mt19937 random(9);
  ProfiledMemory memory;
  BytesByStack live;
  std::map<double, BytesByStack> truth;
  double seconds = 0;
  for (int step = 0; step < 2000; ++step) {
    const std::uint32_t stack = 1 + random() % 60;
    const bool frees = live.contains(stack) && random() % 3 == 0;
    const auto bytes = static_cast<std::int64_t>(frees ? -live[stack] : 1 + random() % 5000);
    seconds += random() % 100 == 0 ? 0.5 : 1e-4;
    memory.change(stack, bytes, seconds);
    if ((live[stack] += bytes) == 0) live.erase(stack);
    truth[seconds] = live;
    if (step % 250 != 249) continue;
    const SampledSites history = memory.table.history();
    for (std::size_t sample = 0; sample < history.seconds.size(); ++sample)
      ASSERT_EQ(bytes_in_sample(history, sample), truth.at(history.seconds[sample])) << step << ' ' << sample;
  }
}

TEST(SiteTable, KeepsTheVarianceOfLiveAndOfFreedBlocksApart) {
  SiteTable table;
  for (const std::int64_t bytes : {100, 100, 100, -100})
    table.apply({StackId{1}, Kind::device, bytes, 1, true, {7}}, {}, 0);
  const snapshot::Site site = table.live({}, 0).sites.at(0);
  EXPECT_EQ(site.variance.square_bytes, 14);
  EXPECT_EQ(site.freed_variance.value_or(snapshot::Variance{}).square_bytes, 7);
}

}  // namespace
}  // namespace zemem
