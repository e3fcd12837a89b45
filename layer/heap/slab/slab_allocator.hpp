// Serves small requests from slabs: through the thread's cache, then its pool, then a new slab from the
// driver.
#pragma once

#include <array>
#include <deque>
#include <unordered_map>
#include <vector>

#include "heap/environment.hpp"
#include "heap/tracker.hpp"
#include "provider/overhead_allowance.hpp"

namespace zemem {

class SlabAllocator final : SlabSource {
 public:
  // `largest_request` says how many size classes the threads' caches need.
  SlabAllocator(Provider& provider, Tracker& tracker, const HeapEnvironment& environment,
                OverheadAllowance& allowance, HeldMemory& held_memory, Bytes largest_request)
      : provider_(provider),
        tracker_(tracker),
        environment_(environment),
        allowance_(allowance),
        held_memory_(held_memory),
        largest_request_(largest_request) {}

  // Returns null if pooling has been stopped for such requests.
  Pool* pool_for(const PoolKey& key, Owner owner);
  // The block starts `offset` bytes into its slot. If no slab has room, it fails as a shortage where the
  // driver refused a new one, and with NOT_READY where the overhead allowance is spent or too much is held
  // back.
  Allocation allocate(Pool& pool, Fit fit, Bytes size, Bytes offset);
  // The two halves of a claimed block's free. The first takes it out of the requested bytes, and the second
  // lets its slot be reused once `work` has ended. `living` is a context that is not destroyed.
  void count_free(const Block& block, std::int64_t bytes);
  void deallocate(const Block& block, ze_context_handle_t living, WorkMark work, FreePolicy policy);
  // Lets the pools reuse the held slots whose work has ended.
  void release_held();
  // After a trim: retires the pools that still hold slots back, so that the driver can have their slabs.
  void give_up_held(ze_context_handle_t context);
  // Drains the threads' caches, and gives back the empty slabs of one context, or of all for null.
  void trim(ze_context_handle_t context);
  // The live and freed blocks of one context, or of all for null. `visit` runs under a lock.
  void for_each(ze_context_handle_t context, FunctionRef<void(const Block&)> visit);
  // Each pool of this process that may hold a slab. Those of destroyed contexts are given only for null.
  std::vector<Pool*> pools(ze_context_handle_t context = nullptr);

  // When these return, no thread hands out a slot of those pools. They return false if the pools were already
  // closed.
  bool stop(Pool& pool);
  bool stop(Kind kind);
  // Moves each of the context's pools that is in the state `from` to the state `to`. A destroyed context's
  // pools are then no longer listed under its handle, because the driver may use that handle again.
  void change_context_state(ze_context_handle_t context, ContextState from, ContextState to);
  void restart_in_child();

 private:
  using PoolList = IntrusiveList<Pool, &Pool::links>;

  void purge(Pool& pool, Purge extent, ze_context_handle_t living) override;
  Slot take(Pool& pool, Fit fit, SlotState state, Search search);
  std::optional<Bytes> choose_slab_size(const Pool& pool, Fit fit);
  bool may_grow(const Pool& pool);
  bool grow(Pool& pool, Bytes size);
  Slab& take_record(Bytes size);
  void recycle(Slab& slab);
  void note_if_unused(Pool& pool);
  bool stop_all(const std::vector<Pool*>& stopped);

  Provider& provider_;
  Tracker& tracker_;
  const HeapEnvironment& environment_;
  OverheadAllowance& allowance_;
  HeldMemory& held_memory_;
  std::atomic<bool> has_told_of_allowance_{false};
  std::atomic<bool> has_told_of_held_memory_{false};
  const Bytes largest_request_;

  Lock lock_{LockRank::pools};
  std::deque<Pool> pools_;
  std::array<bool, kind_count> stopped_kinds_{};
  std::unordered_map<ze_context_handle_t, PoolList> by_context_;
  PoolList unused_;  // pools of destroyed contexts that hold no slab
  std::array<Slab*, std::bit_width(largest_slab)>
      spare_records_{};  // records whose slabs have gone, by the log of their size
};

}  // namespace zemem
