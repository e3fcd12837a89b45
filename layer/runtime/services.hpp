// The process-wide objects that the Runtime passes to each driver's objects.
#pragma once

#include "sanitizer/in_flight.hpp"
#include "sanitizer/small_offsets.hpp"
#include "telemetry/call_trace.hpp"

namespace zemem {

struct Services {
  const Settings& settings;
  const CheckOptions& checks;
  Diagnostics& diagnostics;
  Statistics& statistics;
  Budget& budget;
  WorkModel& work;
  const HeapEnvironment& heap_environment;
  HeapOptions heap_options;
  const MemoryView& view;
  CallTrace& trace;
  SmallOffsets& small_offsets;
  InFlight& in_flight;
  MissingWaits& missing_waits;
  std::atomic<std::uint64_t>& allocation_calls;  // for --fail-at
};

}  // namespace zemem
