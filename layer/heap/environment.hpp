// What the heaps of all drivers share.
#pragma once

#include <functional>

#include "diagnostics/diagnostics.hpp"
#include "heap/observer.hpp"
#include "heap/threads.hpp"
#include "work/work_model.hpp"

namespace zemem {

// How much of what the layer holds goes back to the driver.
enum class Trim : std::uint8_t {
  idle,
  held_too,      // also what work may still use
  deferred_too,  // and waits for its deferred frees, as the last thing to try before a call fails
};

struct HeapEnvironment {
  Diagnostics& diagnostics;
  Statistics& statistics;
  Threads& threads;
  WorkModel& work;
  HeapObserver& observer;
  // For all parts of the layer, on all drivers. True if the driver may have more room afterwards.
  std::function<bool(Trim)> trim_everything;
};

// The result of an allocator's allocate().
struct Allocation : Outcome {
  Block block;
  bool took_from_driver = false;
};

}  // namespace zemem
