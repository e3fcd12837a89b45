// Which call sites hold each memory. Every block that has a stack updates it, so taking a profile needs no
// walk over the blocks.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "heap/block.hpp"
#include "heap/thread_state.hpp"
#include "support/function_ref.hpp"
#include "telemetry/site_table.hpp"

namespace zemem {

// The stack indices in the results hold StackIds; see as_stack_id().
class HeapProfile {
 public:
  explicit HeapProfile(Statistics& statistics) : statistics_(statistics) {}

  // A block with a stack or a sample was allocated (bytes > 0) or freed. Its thread has counted that already.
  void add(const Block& block, std::int64_t bytes);

  // A peak is known to be one only when memory falls again. So the first free after a new peak asks for a
  // copy of the pools, which copy_pools_near_peaks() makes. Call that with no lock held.
  bool wants_pools() const { return wants_pools_.load(std::memory_order_relaxed); }
  void copy_pools_near_peaks(FunctionRef<std::vector<snapshot::Pool>(snapshot::DeviceIndex)> copy_pools);

  snapshot::Profile live(snapshot::DeviceIndex device);
  snapshot::Profile peak(snapshot::DeviceIndex device);
  SampledSites history(snapshot::DeviceIndex device);

 private:
  struct ProfiledMemory {
    SiteTable table;
    Bytes peak_at_last_free = 0;
    Bytes peak_of_pools = 0;  // the peak at which the pools were last asked for
    bool wants_pools = false;
    double next_copy_at = 0;
    std::shared_ptr<const snapshot::PoolCopy> pools;
  };

  void note_free(ProfiledMemory& memory, Bytes peak, double seconds);

  Statistics& statistics_;
  std::atomic<bool> wants_pools_{false};
  Lock lock_{LockRank::table};
  std::map<snapshot::DeviceIndex, ProfiledMemory> memories_;
};

}  // namespace zemem
