// Which bytes of device memory nothing has written. Each byte of the arena has a shadow byte, a fixed
// distance away, that is `unset_mark` or 0. Shadow pages that are all 0 take no memory.
//
// Kernels clear their shadow bytes themselves, and never set one. Everything here is called under the
// simulator's lock, and does nothing before start().
#pragma once

#include <map>

#include "support/units.hpp"

namespace zemem::sim {

class UnsetBytes {
 public:
  // A larger block counts as written. Its shadow would cost as much memory again.
  static constexpr Bytes largest_block = 256 * MiB;

  // False if there is no room for the shadow.
  bool start(Range arena);
  Range shadowed() const { return arena_; }
  Bytes distance() const { return distance_; }

  void mark_unset(Range range);
  void mark_written(Range range);
  // For whole pages that are no longer in use. Their shadow gives its memory back.
  void forget(Range pages);
  // For a copy: gives the bytes at `to` the state of those in `from`.
  void copy(Address to, Range from);
  // False only if all its bytes are set.
  bool may_be_unset(Range range);

 private:
  using Spans = std::map<Address, Address>;

  std::byte* shadow_of(Address address) const {
    return static_cast<std::byte*>(pointer_to(address + distance_));
  }
  Spans::iterator first_span_after(Address address);
  void add_span(Range range);
  void clear(Range range);

  Range arena_;
  Bytes distance_ = 0;
  Spans spans_;  // the start and end of each stretch that may have unset bytes; they do not overlap
};

}  // namespace zemem::sim
