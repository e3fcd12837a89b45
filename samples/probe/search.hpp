// Finds the largest size that can be allocated, in few tries.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>

#include "support/units.hpp"

namespace zemem::samples {

inline constexpr unsigned most_tries = 64;
inline constexpr Bytes search_resolution = 4 * KiB;

enum class Direction : std::uint8_t { down_only, up_too };

struct Largest {
  Bytes size = 0;  // 0 if nothing fitted
  unsigned tries = 0;
};

// The number between the two with the most trailing zeros. Limits are mostly round, and so are met exactly.
constexpr Bytes roundest_between(Bytes low, Bytes high) {
  return (high - 1) & ~(std::bit_floor(low ^ (high - 1)) - 1);
}

template <std::predicate<Bytes> Fits>
Largest find_largest(Bytes reported, Direction direction, Fits fits) {
  Largest best;
  Bytes refused = 0;
  const auto attempt = [&](Bytes size) {
    ++best.tries;
    (fits(size) ? best.size : refused) = size;
  };

  attempt(std::max<Bytes>(reported, 1));
  // Half of the tries are kept for narrowing down.
  while (direction == Direction::up_too && refused == 0 && best.tries < most_tries / 2 &&
         best.size <= UINT64_MAX / 2) {
    attempt(std::max(std::bit_floor(best.size) * 2, search_resolution));
  }
  while (refused > best.size + 1 && best.size != UINT64_MAX && best.tries < most_tries) {
    const Bytes next = roundest_between(best.size, refused);
    if (best.size != 0 && next % search_resolution != 0) break;
    attempt(next);
  }
  return best;
}

}  // namespace zemem::samples
