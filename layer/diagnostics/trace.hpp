// The Python frames of a thread, innermost first.
#pragma once

#include <array>

#include "diagnostics/locations.hpp"

namespace zemem {

inline constexpr std::size_t deepest_stack = 128;

struct Trace {
  std::array<LocationId, deepest_stack> locations;
  // Where each frame is on the C stack, which is used to interleave it with the native frames.
  std::array<Address, deepest_stack> stack_addresses;
  std::size_t size = 0;
  bool is_cut = false;  // the stack had more frames than fit

  void add(LocationId location, Address stack_address) {
    locations[size] = location;
    stack_addresses[size++] = stack_address;
  }
};

}  // namespace zemem
