// What the heap tells the folders after it, which it cannot call by name.
#pragma once

#include "heap/block.hpp"

namespace zemem {

// Called with no lock of the heap's held. None of these throws.
class HeapObserver {
 public:
  // A block with a stack or a sample was allocated (bytes > 0) or freed.
  virtual void on_block(const Block& block, std::int64_t bytes) = 0;
  // The large cache was empty, and now holds something that will have to decay.
  virtual void on_cache_filled() = 0;
  // The driver gave out a range that is live already.
  virtual void on_overlap(const Segment& fresh, const Segment& live) = 0;

 protected:
  ~HeapObserver() = default;
};

}  // namespace zemem
