// Time since the layer started, as reports and timelines give it.
#pragma once

#include <ctime>

namespace zemem {

enum class Precision : clockid_t {
  exact = CLOCK_MONOTONIC,
  milliseconds = CLOCK_MONOTONIC_COARSE,  // several times cheaper, and up to a tick behind
};

inline double seconds_since_start(Precision precision = Precision::exact) {
  const auto read = [](Precision clock) {
    timespec now{};
    clock_gettime(static_cast<clockid_t>(clock), &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
  };
  static const double start = read(Precision::exact);
  return read(precision) - start;
}

}  // namespace zemem
