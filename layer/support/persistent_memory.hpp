// Host memory for records that are reused but never freed.
#pragma once

#include <new>

#include "support/units.hpp"

namespace zemem {

// Once there is much of it, it comes in huge pages: with millions of blocks a lookup's time is mostly
// misses in the address translation cache. Throws bad_alloc.
void* allocate_persistent(Bytes size);

template <typename Record>
Record& make_persistent() {
  static_assert(alignof(Record) <= 64);
  return *new (allocate_persistent(sizeof(Record))) Record;
}

}  // namespace zemem
