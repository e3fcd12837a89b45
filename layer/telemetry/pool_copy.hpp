// Copies the slabs of one memory, for a failure or a peak that a later report will show.
#pragma once

#include <vector>

#include "telemetry/memory_view.hpp"

namespace zemem {

// The caller holds no lock. The stack indices in the result hold StackIds; see as_stack_id().
inline std::vector<snapshot::Pool> copy_pools(const MemoryView& view, snapshot::DeviceIndex device) {
  constexpr std::size_t most_copied_run_text = 1'000'000;
  SlabMapper mapper(most_copied_run_text);
  std::vector<snapshot::Pool> pools;
  for (Heap* heap : view.heaps())
    heap->describe_pools(
        mapper, [&](Owner owner) { return owner.device_index() == device; }, pools);
  return pools;
}

}  // namespace zemem
