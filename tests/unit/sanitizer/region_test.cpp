// The regions of 2D and 3D copies, against the set of their bytes.
#include "sanitizer/region.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace zemem {
namespace {

std::set<Address> bytes_of(const Region& region) {
  std::set<Address> bytes;
  for (std::uint64_t number = 0; number < region.row_count(); ++number) {
    for (Address byte = region.row(number).base; byte < region.row(number).end(); ++byte) bytes.insert(byte);
  }
  return bytes;
}

TEST(Region, SharesBytesExactlyWhenAByteIsInBoth) {
  std::mt19937 random(7);
  const auto any = [&](unsigned below) { return static_cast<std::uint32_t>(random() % below); };
  const auto any_region = [&] {
    Region region{1000 + any(60), 1 + any(4), 1 + any(3), 1 + any(3)};
    region.row_pitch = region.row_size + any(12);
    region.slice_pitch = region.row_pitch * region.rows + any(12);
    return region;
  };
  for (int round = 0; round < 5000; ++round) {
    const Region one = any_region();
    const Region other = any_region();
    const std::set<Address> bytes = bytes_of(one);
    ASSERT_EQ(one.bounds().end(), *bytes.rbegin() + 1);
    ASSERT_EQ(share_bytes(one, other),
              std::ranges::any_of(bytes_of(other), [&](Address byte) { return bytes.contains(byte); }));
  }
}

}  // namespace
}  // namespace zemem
