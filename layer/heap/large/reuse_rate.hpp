// Decides whether a thread takes a stack for each large block that it reuses, or only for a sample of them.
#pragma once

#include <limits>

#include "support/clock.hpp"

namespace zemem {

// An exact stack names the line of a leak, but costs ten times as much as the reuse. So it is left out only
// where a program would notice the time: in a tight loop whose memory does not grow.
class ReuseRate {
 public:
  // The rate is measured over this many reuses at a time.
  static constexpr unsigned window = 1024;

  // Counts a reuse, and returns true if it may go without a stack. That is so if the reuses of the previous
  // window were on average less than `longest_gap` seconds apart.
  bool count(double longest_gap) {
    if (left_in_window_ == 0) {
      const double now = seconds_since_start();
      is_high_ = now - window_start_ < window * longest_gap;
      window_start_ = now;
      left_in_window_ = window;
    }
    --left_in_window_;
    return is_high_;
  }

  // For the fast path, which does not read the clock. It calls the second only if the first is true.
  bool is_known_to_be_high() const { return is_high_ && left_in_window_ != 0; }
  void count_quickly() { --left_in_window_; }

  // At least the next `window` reuses get a stack.
  void reset() { *this = {}; }

 private:
  bool is_high_ = false;
  unsigned left_in_window_ = 0;
  double window_start_ = -std::numeric_limits<double>::infinity();
};

}  // namespace zemem
