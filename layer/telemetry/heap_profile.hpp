// Which call sites hold each memory. It is kept up to date with every block that has a stack, so a profile
// can be had at any moment without a walk over the blocks.
#pragma once

#include <map>

#include "heap/block.hpp"
#include "heap/thread_state.hpp"
#include "telemetry/site_table.hpp"

namespace zemem {

// The stack indices in what this gives hold StackIds; see as_stack_id().
class HeapProfile {
 public:
  explicit HeapProfile(Statistics& statistics) : statistics_(statistics) {}

  // A block with a stack or a sample was allocated (bytes > 0) or freed. Its thread has counted that already.
  void add(const Block& block, std::int64_t bytes);
  // The same for memory of any kind, which is already in the statistics.
  void add(snapshot::DeviceIndex device, const SiteChange& change);

  snapshot::Profile live(snapshot::DeviceIndex device);
  snapshot::Profile peak(snapshot::DeviceIndex device);
  std::vector<snapshot::GrowthSample> growth(snapshot::DeviceIndex device);

 private:
  Statistics& statistics_;
  Lock lock_{LockRank::table};
  std::map<snapshot::DeviceIndex, SiteTable> tables_;
};

}  // namespace zemem
