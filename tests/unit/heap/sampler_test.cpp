// The statistics of the sampler.
#include "heap/sampler.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

namespace zemem {
namespace {

// As the layer calls it: the fast path skips, and the general path counts.
Bytes weight_for(Sampler& sampler, Bytes size, Bytes interval = 2 * MiB) {
  if (sampler.is_due(size)) return sampler.count(size, interval);
  sampler.skip(size);
  return 0;
}

TEST(Sampler, FindsAFifthOf256MiBWithinAThirdInNineRunsOfTen) {
  constexpr int runs = 300;
  int close = 0;
  double sum = 0;
  for (std::uint64_t seed = 1; seed <= runs; ++seed) {
    Sampler sampler(seed * 2'654'435'761U);
    // The hardest case: the windows have their full size, and the site's blocks lie between the others.
    weight_for(sampler, GiB);
    double estimate = 0;
    for (Bytes block = 0; block < 256 * MiB / (32 * KiB); ++block) {
      const Bytes weight = weight_for(sampler, 32 * KiB);
      if (block % 5 == 0) estimate += static_cast<double>(weight);
    }
    const double ratio = estimate / (256.0 * MiB / 5);
    close += std::abs(ratio - 1) <= 1.0 / 3 ? 1 : 0;
    sum += ratio;
  }
  EXPECT_GE(close, runs * 9 / 10);
  EXPECT_NEAR(sum / runs, 1, 0.03);
}

TEST(Sampler, IsUnbiasedForBlocksBelowAndAboveTheInterval) {
  constexpr std::array<Bytes, 4> sizes{64, 1000, 3032, 12'288};  // together four intervals
  constexpr int runs = 400;
  constexpr int rounds = 100;
  std::array<double, 4> estimates{};
  for (std::uint64_t seed = 1; seed <= runs; ++seed) {
    Sampler sampler(seed * 2'654'435'761U);
    Bytes total = 0;
    for (std::size_t index = 0; index < rounds * sizes.size(); ++index) {
      const Bytes weight = weight_for(sampler, sizes.at(index % 4), 4 * KiB);
      estimates.at(index % 4) += static_cast<double>(weight);
      total += weight;
    }
    ASSERT_NEAR(total, 16 * KiB * rounds, 4 * KiB);
  }
  for (std::size_t index = 0; index < sizes.size(); ++index)
    EXPECT_NEAR(estimates.at(index) / runs / rounds / sizes.at(index), 1, index == 0 ? 0.12 : 0.03) << index;
}

TEST(Sampler, TakesAboutOneStackAnInterval) {
  Sampler sampler(1);
  weight_for(sampler, GiB);
  int stacks = 0;
  for (Bytes bytes = 0; bytes < 200 * MiB; bytes += KiB) stacks += weight_for(sampler, KiB) > 0 ? 1 : 0;
  EXPECT_NEAR(stacks, 100, 1);
}

}  // namespace
}  // namespace zemem
