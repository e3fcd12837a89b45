// Host memory for records that are reused but never freed.
#pragma once

#include <new>

#include "support/units.hpp"

namespace zemem {

// After the first 8 MiB it comes in huge pages, because with millions of blocks most of a lookup's time is
// spent on TLB misses. Throws bad_alloc.
void* allocate_persistent(Bytes size);

template <typename Record>
Record& make_persistent() {
  static_assert(alignof(Record) <= 64);
  return *new (allocate_persistent(sizeof(Record))) Record;
}

}  // namespace zemem
