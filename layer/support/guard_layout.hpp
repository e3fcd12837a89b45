// How an allocation is placed between guard regions, for a driver that supports them.
#pragma once

#include "support/units.hpp"

namespace zemem::guards {

// The end of an allocation that touches a guard region.
enum class Side : std::uint8_t { none, after, before };

// A guarded allocation is aligned to this, or to what was asked for, and no further.
inline constexpr Bytes least_alignment = 16;

// The layout that the layer asks for, and the driver's answer.
struct Layout {
  Bytes padding = 0;  // the part of the size that the layer has added, which counts against no limit
  Side side = Side::none;

  // The driver's answer, for a guarded allocation. Only the allocation's own bytes count against any limit.
  Range accessible;         // the allocation's pages; the bytes around it in those pages are for red zones
  Range reserved;           // those pages and the guards around them
  bool is_refused = false;  // the system has too few mappings left, and nothing was allocated
};

// Sets the layout of this thread's allocations, until it is called with null. The layout is not passed in the
// descriptor's chain, because Intel's validation layer refuses structures that it does not know.
using SetLayout = void (*)(Layout* layout);

}  // namespace zemem::guards
