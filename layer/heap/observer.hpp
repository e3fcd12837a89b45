// The heap's notifications to higher layers, whose headers it cannot include.
#pragma once

#include "heap/block.hpp"

namespace zemem {

// Called with no lock of the heap's held. None of these throws.
class HeapObserver {
 public:
  // A block with a stack or a sample was allocated (bytes > 0) or freed.
  virtual void on_block(const Block& block, std::int64_t bytes) = 0;
  // The heap has begun to keep freed memory that must go back even if the program makes no further call.
  virtual void on_memory_kept() = 0;
  // The driver gave out a range that is live already.
  virtual void on_overlap(const Segment& fresh, const Segment& live) = 0;

 protected:
  ~HeapObserver() = default;
};

}  // namespace zemem
