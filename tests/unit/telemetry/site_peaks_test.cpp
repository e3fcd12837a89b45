// Peaks by call site, against a plain model.
#include "telemetry/site_peaks.hpp"

#include <gtest/gtest.h>

#include <random>

namespace zemem {
namespace {

TEST(SitePeaks, AreTheSharesAtTheHighestSum) {
  static SitePeaks peaks;
  std::mt19937 random(8);
  std::map<StackId, Bytes> now;
  std::map<StackId, Bytes> expected;
  Bytes sum = 0;
  Bytes highest = 0;
  for (int round = 0; round < 3000; ++round) {
    const auto site = static_cast<StackId>(random() % 7);
    const Bytes next = random() % 2 == 0 ? now[site] + 1 + random() % 99 : now[site] / 2;
    peaks.add(site, static_cast<std::int64_t>(next - now[site]));
    sum += next - now[site];
    now[site] = next;
    if (sum > highest) {
      highest = sum;
      expected = now;
      std::erase_if(expected, [](const auto& share) { return share.second == 0; });
    }
    ASSERT_EQ(peaks.at_peak(), expected);
  }
}

}  // namespace
}  // namespace zemem
