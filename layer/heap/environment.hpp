// What the heaps of all drivers share.
#pragma once

#include <functional>

#include "diagnostics/diagnostics.hpp"
#include "heap/observer.hpp"
#include "heap/threads.hpp"

namespace zemem {

struct HeapEnvironment {
  Diagnostics& diagnostics;
  Statistics& statistics;
  Threads& threads;
  HeapObserver& observer;
  // Gives back all memory that any part of the layer holds idle, on any driver.
  std::function<void()> trim_everything;
};

// The result of an allocator's allocate().
struct Allocation : Outcome {
  Block block;
  bool took_from_driver = false;
};

}  // namespace zemem
