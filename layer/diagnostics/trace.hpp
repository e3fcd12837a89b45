// The frames of a thread while they are being collected, innermost first.
#pragma once

#include <array>

#include "diagnostics/locations.hpp"

namespace zemem {

inline constexpr std::size_t deepest_stack = 128;

struct Trace {
  static constexpr std::size_t capacity = deepest_stack + 1;  // with the mark of a cut

  std::array<LocationId, capacity> locations;
  // Where each frame is on the C stack. This puts Python's frames in order with the native ones.
  std::array<Address, capacity> stack_addresses;
  std::size_t size = 0;
  bool is_cut = false;  // there were more

  void clear() {
    size = 0;
    is_cut = false;
  }

  // False once it is full.
  bool add(LocationId location, Address stack_address) {
    is_cut = size == deepest_stack;
    if (is_cut) return false;
    locations[size] = location;
    stack_addresses[size++] = stack_address;
    return true;
  }
};

}  // namespace zemem
