// Chooses the pooled blocks whose stack is taken, since a stack costs several times as much as the
// allocation.
#pragma once

#include <algorithm>
#include <chrono>
#include <random>

#include "support/units.hpp"

namespace zemem {

// One thread's requests are a stream of bytes, and the stream is divided into windows. In each window one
// byte is drawn at random, and the block that has that byte stands for the whole window. Every byte has the
// same chance, so the estimate for any set of blocks is right on average, whatever the order and sizes of the
// requests. Unlike with gaps of random length, the sum of all estimates is also always within one window of
// the bytes allocated.
//
// Windows start small and grow to the interval, so that a program with few bytes gets a useful profile too.
class Sampler {
 public:
  // Each run and each thread draws other bytes.
  Sampler() : Sampler(std::chrono::steady_clock::now().time_since_epoch().count() ^ address_of(this)) {}
  explicit Sampler(std::uint64_t seed) : random_(seed) {}

  // The fastest paths leave a block that is due to a slower one, and skip() any other that they hand out.
  bool is_due(Bytes size) const { return size > until_sample_; }
  void skip(Bytes size) { until_sample_ -= size; }

  // For a block that was handed out. Gives the bytes that it stands for, or 0 if it is not sampled.
  Bytes count(Bytes size, Bytes interval) {
    if (!is_due(size)) {
      skip(size);
      return 0;
    }
    // Where the block reaches past the window's end, that part is counted exactly, and the next window
    // follows it.
    const Bytes until_window_end = until_sample_ + from_sample_to_window_end_;
    const Bytes weight = window_ + (size - std::min(size, until_window_end));
    counted_ += weight;
    window_ = std::clamp<Bytes>(counted_ / growth_divisor, 1, interval);
    const Bytes drawn = std::uniform_int_distribution<Bytes>(0, window_ - 1)(random_);
    until_sample_ = until_window_end - std::min(size, until_window_end) + drawn;
    from_sample_to_window_end_ = window_ - drawn;
    return weight;
  }

 private:
  static constexpr Bytes growth_divisor = 32;  // a window is at most this part of all the bytes before it

  Bytes until_sample_ = 0;  // the bytes before the drawn one
  Bytes from_sample_to_window_end_ = 1;
  Bytes window_ = 1;
  Bytes counted_ = 0;
  std::minstd_rand random_;
};

}  // namespace zemem
