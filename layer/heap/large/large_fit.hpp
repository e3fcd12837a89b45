// Which segments can serve a request for a block with a segment of its own.
#pragma once

#include <algorithm>

#include "heap/slab/size_classes.hpp"
#include "provider/request.hpp"

namespace zemem {

// The sizes that a cached segment may have.
struct LargeFit {
  Bytes least = 0;  // a new cacheable segment gets this size
  Bytes most = 0;

  // A small request is rounded up, so that nearby sizes can use each other's segments.
  static LargeFit of(Bytes size, Bytes padding, bool is_small, Kind kind) {
    const Bytes granule = !is_small ? 1 : kind == Kind::shared ? page_size : unit_size;
    const Bytes least = (size + padding + granule - 1) & ~(granule - 1);
    return {least, std::max(least, size + size / 8)};
  }

  bool accepts(Bytes segment_size) const { return segment_size - least <= most - least; }
};

// How many more bytes a segment takes than the bare driver would have taken for `size`. The driver's own
// pools round each request up to 512 bytes.
inline Bytes slack_in(Bytes segment_size, Bytes size, bool has_pool_in_driver) {
  const Bytes mask = has_pool_in_driver ? unit_size - 1 : 0;
  return ((segment_size + mask) & ~mask) - ((size + mask) & ~mask);
}

// `alignment` is 0 or a power of two.
inline bool is_aligned(Address address, Bytes alignment) {
  return alignment == 0 || (address & (alignment - 1)) == 0;
}

}  // namespace zemem
