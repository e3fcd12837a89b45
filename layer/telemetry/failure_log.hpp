// Keeps each memory's profile and slabs as they were at its first and at its latest failure. By the time a
// report is written, the program may have freed everything.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>

#include "format/snapshot.hpp"
#include "support/function_ref.hpp"
#include "support/lock.hpp"

namespace zemem {

// The stack indices in its profiles hold StackIds; see as_stack_id().
class FailureLog {
 public:
  // A failure that repeats at one place is printed only once, unless other call sites hold the memory by
  // then. So each memory counts how often its holders have changed, up to this many times.
  static constexpr unsigned most_holder_changes = 8;

  // `profile` is the memory's live one. `copy_pools` may take long, and is skipped if failures come too fast.
  // Gives the number of times that the holders have changed between this memory's failures.
  unsigned add(snapshot::Profile profile, snapshot::Failure failure,
               FunctionRef<std::vector<snapshot::Pool>()> copy_pools);

  // Of all memories together.
  std::uint64_t count() const { return count_.load(std::memory_order_relaxed); }
  // The latest failure of any memory, without its sites and pools.
  std::optional<snapshot::Profile> latest();
  // The first failure, and the latest if there was another.
  std::vector<snapshot::Profile> profiles(snapshot::DeviceIndex device);
  // The latest failure of each memory whose holders changed so often that these were not printed.
  std::vector<snapshot::Profile> unprinted();
  void restart_in_child();

 private:
  struct Entry {
    snapshot::Profile profile;  // its failure has no pools
    std::shared_ptr<const std::vector<snapshot::Pool>> pools;
  };
  struct Failures {
    std::uint64_t count = 0;
    Entry first;
    Entry latest;
    double pools_seconds = 0;
    std::vector<snapshot::Site> printed_sites;
    unsigned holder_changes = 0;
  };

  bool may_copy_pools(snapshot::DeviceIndex device, double seconds);

  Lock lock_{LockRank::table};
  std::map<snapshot::DeviceIndex, Failures> memories_;
  std::atomic<std::uint64_t> count_{0};
  snapshot::DeviceIndex latest_memory_;
  unsigned copies_ = 0;
  double next_copy_at_ = 0;
};

}  // namespace zemem
