// Known bytes around live blocks and inside freed ones, and the findings when they change.
#pragma once

#include "diagnostics/diagnostics.hpp"
#include "heap/slab/size_classes.hpp"
#include "sanitizer/block_access.hpp"

namespace zemem {

inline constexpr std::byte red_zone_byte{0xFA};
inline constexpr std::byte freed_byte{0xFD};
inline constexpr std::byte fill_pattern_byte{0xCD};
// All ones are a NaN in every floating-point type that has one.
inline constexpr std::byte nan_byte{0xFF};

// A pooled block has at least this after it; more where its slot has room, up to the widest.
inline constexpr Bytes narrowest_red_zone = 64;
inline constexpr Bytes widest_red_zone = unit_size;

// Before a pooled block. It keeps the block's alignment.
constexpr Bytes front_padding(Bytes alignment) { return std::max(alignment, widest_red_zone); }

class Poison {
 public:
  Poison(BlockAccess& access, Diagnostics& diagnostics) : access_(access), diagnostics_(diagnostics) {}

  // Each adds to `stalled` as BlockAccess does. The painters give whether the bytes are in place.
  bool paint_red_zones(const Block& block, WorkMark& stalled);
  bool paint_freed(const Block& block, WorkMark& stalled);
  // `occasion` completes "Found ...". False if there was a finding.
  bool check_red_zones(const Block& block, std::string_view occasion, StackId at, WorkMark& stalled);
  void check_freed(const Block& block, WorkMark& stalled);

 private:
  BlockAccess& access_;
  Diagnostics& diagnostics_;
};

}  // namespace zemem
