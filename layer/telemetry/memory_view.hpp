// The parts of the layer that reports and the explanations of failures read.
#pragma once

#include <functional>
#include <vector>

#include "heap/heap.hpp"
#include "telemetry/failure_log.hpp"
#include "telemetry/heap_profile.hpp"
#include "telemetry/live_objects.hpp"

namespace zemem {

struct MemoryView {
  Diagnostics& diagnostics;
  Statistics& statistics;
  const Budget& budget;
  Threads& threads;
  HeapProfile& profile;
  FailureLog& failures;
  LiveObjects& objects;
  std::function<std::vector<Heap*>()> heaps;  // one for each driver
};

}  // namespace zemem
