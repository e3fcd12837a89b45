// Time since the layer started, as reports and timelines give it.
#pragma once

#include <chrono>

namespace zemem {

inline double seconds_since_start() {
  using Clock = std::chrono::steady_clock;
  static const Clock::time_point start = Clock::now();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace zemem
