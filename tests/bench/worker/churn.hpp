// Churn: many live blocks, of which a random one is replaced, again and again.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <vector>

#include "worker/allocators.hpp"

namespace zemem::bench {

struct Sizes {
  Bytes least;
  Bytes most;
};
inline constexpr Sizes churn_sizes{64, 64 * KiB};
inline constexpr Sizes large_sizes{96 * KiB, 3 * MiB};

struct Step {
  std::uint32_t slot;
  std::uint32_t size;
};

// Seeded, so that every contender meets the same requests. Sizes are log-uniform.
class StepSource {
 public:
  StepSource(std::uint32_t slots, unsigned seed) : random_(seed), slot_(0, slots - 1) {}

  Step next(Sizes sizes) {
    const double spread = static_cast<double>(sizes.most) / static_cast<double>(sizes.least);
    const double size = static_cast<double>(sizes.least) * std::pow(spread, share_(random_));
    return {slot_(random_), static_cast<std::uint32_t>(size)};
  }

 private:
  std::mt19937_64 random_;
  std::uniform_int_distribution<std::uint32_t> slot_;
  std::uniform_real_distribution<double> share_;
};

// For timing: the steps are drawn beforehand, and the pool has settled when the constructor returns.
template <Allocator Pool>
class Churn {
 public:
  Churn(const Pool& pool, std::uint32_t live, unsigned seed, Sizes sizes = churn_sizes)
      : pool_(pool), blocks_(live), steps_(std::bit_ceil(std::max(4 * live, 1U << 18U))) {
    StepSource source(live, seed);
    for (Step& step : steps_) step = source.next(sizes);
    for (void*& block : blocks_) block = pool_.allocate(source.next(sizes).size);
    run(std::max(live, 10'000U));
  }
  ~Churn() {
    for (void* block : blocks_) pool_.free(block);
  }
  Churn(const Churn&) = delete;
  Churn& operator=(const Churn&) = delete;

  void run(std::uint64_t replacements) {
    const std::size_t mask = steps_.size() - 1;
    const Step* steps = steps_.data();
    void** blocks = blocks_.data();
    const std::size_t end = position_ + replacements;
    for (std::size_t position = position_; position != end; ++position) {
      // A miss in the benchmark's own array is no cost of the contender's.
      __builtin_prefetch(&blocks[steps[(position + 8) & mask].slot], 1);
      const Step step = steps[position & mask];
      pool_.free(blocks[step.slot]);
      blocks[step.slot] = pool_.allocate(step.size);
    }
    position_ = end;
  }

 private:
  const Pool& pool_;
  std::vector<void*> blocks_;
  std::vector<Step> steps_;
  std::size_t position_ = 0;
};

}  // namespace zemem::bench
