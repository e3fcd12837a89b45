// How an allocation is to lie between guard regions, for a driver that can lay it out so.
#pragma once

#include "support/units.hpp"

namespace zemem::guards {

// The end of an allocation that touches a guard region.
enum class Side : std::uint8_t { none, after, before };

// A guarded allocation is aligned to this, or to what was asked for, and no further.
inline constexpr Bytes least_alignment = 16;

// How the layer wants an allocation laid out, and where it then lies.
struct Layout {
  Bytes padding = 0;  // this much of the size is the layer's own, and counts against no total
  Side side = Side::none;

  // The answer, for a guarded allocation. Only its own bytes count against any limit.
  Range accessible;         // its pages; the rest of them is for red zones
  Range reserved;           // those and the guards around them
  bool is_refused = false;  // the system has too few mappings left, and nothing was allocated
};

// For this thread's allocations, until it is called with null. It is not a node in a descriptor's chain,
// because Intel's validation layer refuses nodes that it does not know.
using SetLayout = void (*)(Layout* layout);

}  // namespace zemem::guards
