// The bytes that a 2D or 3D copy touches.
#pragma once

#include <algorithm>
#include <cstdint>

#include "support/units.hpp"

namespace zemem {

struct Region {
  Address first = 0;
  Bytes row_size = 0;
  std::uint32_t rows = 0;
  std::uint32_t slices = 0;
  Bytes row_pitch = 0;
  Bytes slice_pitch = 0;

  bool is_empty() const { return row_size == 0 || rows == 0 || slices == 0; }
  std::uint64_t row_count() const { return std::uint64_t{rows} * slices; }
  Range row(std::uint64_t number) const {
    return {first + number / rows * slice_pitch + number % rows * row_pitch, row_size};
  }

  // From the first byte to the end of the last row.
  Range bounds() const {
    if (is_empty()) return {first, 0};
    __extension__ using Wide = unsigned __int128;
    const Wide size = Wide{slices - 1} * slice_pitch + Wide{rows - 1} * row_pitch + row_size;
    return {first, static_cast<Bytes>(std::min<Wide>(size, ~Bytes{0}))};
  }
};

// Row by row. Never true wrongly; it gives up after some millions of rows.
inline bool share_bytes(const Region& one, const Region& other) {
  constexpr std::uint64_t most_steps = std::uint64_t{1} << 22;
  if (!one.bounds().overlaps(other.bounds())) return false;
  for (std::uint64_t in_one = 0, in_other = 0;
       in_one < one.row_count() && in_other < other.row_count() && in_one + in_other < most_steps;) {
    const Range row = one.row(in_one);
    const Range other_row = other.row(in_other);
    if (row.overlaps(other_row)) return true;
    ++(row.base < other_row.base ? in_one : in_other);
  }
  return false;
}

}  // namespace zemem
