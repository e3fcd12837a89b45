// Known bytes around live blocks and inside freed ones, and the findings when they change.
#pragma once

#include "check/block_access.hpp"

namespace zemem {

inline constexpr std::byte red_zone_byte{0xFA};
inline constexpr std::byte freed_byte{0xFD};
inline constexpr std::byte fill_pattern_byte{0xCD};

// A pooled block has at least this after it; more where its slot has room, up to the widest.
inline constexpr Bytes narrowest_red_zone = 64;
inline constexpr Bytes widest_red_zone = unit_size;

// Before a pooled block. It keeps the block's alignment.
constexpr Bytes front_padding(Bytes alignment) { return std::max(alignment, widest_red_zone); }

class Poison {
 public:
  Poison(BlockAccess& access, Reporting& reporting) : access_(access), reporting_(reporting) {}

  void paint_red_zones(Block& block);
  // `occasion` completes "Found ...". Each zone is checked once.
  void check_red_zones(Block& block, std::string_view occasion, StackId at);
  void paint_freed(Block& block);
  void check_freed(Block& block);

 private:
  BlockAccess& access_;
  Reporting& reporting_;
};

}  // namespace zemem
