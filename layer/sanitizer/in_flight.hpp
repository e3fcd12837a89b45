// Reports the free or eviction of a block that an unfinished command names.
#pragma once

#include "diagnostics/diagnostics.hpp"
#include "heap/heap.hpp"
#include "sanitizer/missing_waits.hpp"

namespace zemem {

class InFlight {
 public:
  InFlight(Diagnostics& diagnostics, WorkModel& work, MissingWaits& missing_waits)
      : diagnostics_(diagnostics), work_(work), missing_waits_(missing_waits) {}

  // Whether a finding could be about this command, so that it is worth a stack. Outside full mode only an
  // event can show that a command is unfinished: its own, or one that it or an earlier command waits for.
  bool needs_stack(const Signals& signals, const MemoryUse& memory, bool is_behind_wait) const;

  // Before a free, and before an eviction from a device.
  void check_free(const FreeCall& call, const Block& block, Heap& heap);
  void check_eviction(const Block& block, Heap& heap, const Device& device) {
    check({"zeContextEvictMemory"}, block, heap, device.root);
  }

 private:
  // Gives whether there is a finding.
  bool check(const FreeCall& call, const Block& block, Heap& heap, const Device* evicted_from);

  Diagnostics& diagnostics_;
  WorkModel& work_;
  MissingWaits& missing_waits_;
};

}  // namespace zemem
