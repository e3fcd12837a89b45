// Serves small requests from slabs: through the thread's cache, then its pool, then a new slab from the
// driver.
#pragma once

#include <array>
#include <deque>
#include <unordered_set>
#include <vector>

#include "heap/environment.hpp"
#include "heap/tracker.hpp"

namespace zemem {

class SlabAllocator final : SlabSource {
 public:
  // `largest_request` says how many size classes the threads' caches need.
  SlabAllocator(Provider& provider, Tracker& tracker, const HeapEnvironment& environment,
                Bytes largest_request)
      : provider_(provider),
        tracker_(tracker),
        environment_(environment),
        largest_request_(largest_request) {}

  // Null if such requests are pooled no more.
  Pool* pool_for(const PoolKey& key, Owner owner);
  // The block starts `offset` bytes into its slot. Fails as a shortage if no slab has room and none can be
  // had.
  Allocation allocate(Pool& pool, Fit fit, Bytes size, Bytes offset);
  // The two halves of a free, for a block that was claimed: it is requested no more, and its slot can be
  // reused. `living` is a context that is not destroyed.
  void count_free(const Block& block, std::int64_t bytes);
  void deallocate(const Block& block, ze_context_handle_t living);
  // Drains the threads' caches, and gives back the empty slabs of one context, or of all for null.
  void trim(ze_context_handle_t context);
  // The live and freed blocks of one context, or of all for null. `visit` runs under a lock.
  void for_each(ze_context_handle_t context, FunctionRef<void(const Block&)> visit);
  // Each pool of this process that may hold a slab.
  std::vector<Pool*> pools(ze_context_handle_t context = nullptr);

  // When these return, no thread hands out a slot of those pools. False if that was so before.
  bool stop(Pool& pool);
  bool stop(Kind kind);
  bool stop(ze_context_handle_t context);
  // Changes the tenure of those of a context's pools that have the first one.
  void change_tenure(ze_context_handle_t context, Tenure from, Tenure to);
  void restart_in_child();

 private:
  void purge(Pool& pool, Purge extent, ze_context_handle_t living) override;
  Slot take(Pool& pool, Fit fit, SlotState state, Search search);
  bool grow(Pool& pool);
  Slab& take_blank();
  void recycle(Slab& slab);
  bool stop_if(FunctionRef<bool(const Pool&)> matches);

  Provider& provider_;
  Tracker& tracker_;
  const HeapEnvironment& environment_;
  const Bytes largest_request_;

  Lock lock_{LockRank::pools};
  std::deque<Pool> pools_;
  std::array<bool, kind_count> stopped_kinds_{};
  std::unordered_set<ze_context_handle_t> stopped_contexts_;
  Slab* blanks_ = nullptr;  // records whose slabs have gone
};

}  // namespace zemem
