// Residency for each block, on a driver that keeps it for a whole segment.
#pragma once

#include "heap/tracker.hpp"

namespace zemem {

class Residency {
 public:
  // Makes the program's call for this range in place of its own.
  using InDriver = FunctionRef<ze_result_t(Range)>;

  struct Result {
    ze_result_t result = ZE_RESULT_SUCCESS;
    bool is_new_on_peer = false;
  };

  Residency(Tracker& tracker, WorkModel& work, Statistics& statistics)
      : tracker_(tracker), work_(work), statistics_(statistics) {}

  // The steady case, with no lock: a whole or leading part of a block whose segment is resident there
  // already.
  static bool try_make_resident(const Tracker& tracker, ze_device_handle_t device, Range range) {
    Slab* slab = tracker.find_slab(range.base);
    if (slab == nullptr) {
      LargeBlock* large = tracker.find_cacheable(range.base);
      return large != nullptr && large->metadata.load().is_live() && large->is_resident.get() &&
             large->segment.owner.device->handle == device && range.size <= large->size.get() &&
             large->metadata.update_if_live([](SlotState live) { return live.with_residency(); }).is_live();
    }
    const SlotView slot = slab->view(range.base);
    const SlotState state = slot.metadata != nullptr ? slot.metadata->load() : SlotState{};
    // The bit is set before the slab is looked at, and evict() goes the other way round. So either this sees
    // that the slab is being evicted, or evict() sees the bit.
    return state.is_live() && slot.range.base + state.offset() == range.base && range.size <= state.size() &&
           slab->is_resident && slab->pool.get()->owner().device->handle == device &&
           slot.metadata->replace(state, state.with_residency()) && slab->is_resident;
  }

  // `block` is live, and `range` is what the program named in it.
  Result make_resident(const Block& block, const Device& device, Range range, InDriver in_driver);
  // The driver unbinds a whole slab at once, also under work that is running. So a slab is evicted only if no
  // other block in it is resident and no work is in flight. Otherwise it stays resident, which harms nothing.
  ze_result_t evict(const Block& block, const Device& device, Range range, InDriver in_driver);

 private:
  bool has_resident_neighbour(const Block& block, const Device& device);
  void note_evicted(const Block& block, const Device& device);

  Tracker& tracker_;
  WorkModel& work_;
  Statistics& statistics_;
  // Held across the driver's residency calls, so that the records and the driver agree.
  Lock lock_{LockRank::residency};
};

}  // namespace zemem
