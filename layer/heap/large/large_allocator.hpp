// Gives a block a segment of its own: one from the cache of freed ones, or a new one from the driver.
#pragma once

#include "heap/environment.hpp"
#include "heap/held_blocks.hpp"
#include "heap/large/large_cache.hpp"
#include "heap/tracker.hpp"
#include "provider/overhead_allowance.hpp"

namespace zemem {

class LargeAllocator {
 public:
  struct Options {
    Bytes padding = 0;  // after the block
    bool is_cacheable = false;
    // Small enough to be pooled. Its size is then rounded up (see LargeFit), and it is aligned even if the
    // driver ignores the alignment.
    bool is_small = false;
    // It gets no stack here. The caller counts it in a Sampler instead.
    bool is_sampled = false;
    StackId stack = StackId::none;  // if the caller has taken one already
  };

  LargeAllocator(Provider& provider, Tracker& tracker, const HeapEnvironment& environment,
                 OverheadAllowance& allowance, HeldMemory& held_memory, MemoryShare cache_limit)
      : provider_(provider),
        tracker_(tracker),
        environment_(environment),
        allowance_(allowance),
        held_memory_(held_memory),
        cache_(cache_limit) {}

  Allocation allocate(const Request& request, const Options& options);
  // Tries only the thread's cache and the shared one, and returns null if neither has a block. Does not
  // throw.
  LargeBlock* reuse(const PoolKey& key, Bytes size, Bytes alignment, const Options& options);

  // Frees a claimed block. It goes into the cache if it is as good as a new one, and if the driver could
  // later be given its free with the same effect as now. Otherwise the driver gets the free, with the policy,
  // and if it refuses the block is still claimed.
  ze_result_t deallocate(const Block& block, ze_context_handle_t living, const FreePlan& plan,
                         bool is_as_new);
  // The whole free of a plain cacheable block. False, having changed nothing, for any other. Does not throw.
  bool try_cache(ze_context_handle_t context, Address address, FreePolicy policy);
  void count_free(const Block& block, std::int64_t bytes);

  // Gives back the cached blocks of one context, or of all for null.
  void trim(ze_context_handle_t context);
  // Starts a new epoch, and gives back blocks that have been unused for `age` epochs. Returns false once the
  // cache is empty.
  bool decay(std::uint32_t age);
  void for_each(ze_context_handle_t context, FunctionRef<void(const Block&)> visit) {
    tracker_.for_each_large(context, visit);
  }
  void restart_in_child();

 private:
  // A trim must have the memory back at once. Any other eviction must hold up no call.
  enum class Eviction : std::uint8_t { routine, trim };

  Allocation allocate_new(const Request& request, const Options& options);
  void take_stacks_if_growing(Owner owner);
  Provider::Grant realign(Request request, const Segment& misaligned);
  LargeBlock* take_cached(const PoolKey& key, Bytes size, Bytes alignment, const Options& options);
  void assign_thread_cache(LargeBlock& block);
  bool recharge_slack(LargeBlock& block, Bytes slack);
  bool is_on_host(const LargeBlock& block);
  bool store(LargeBlock& block, WorkMark work, FreePolicy policy);
  LargeCache::Put put_in_thread_cache(LargeBlock& block);
  ze_result_t release(const Block& block, ze_context_handle_t living, FreePolicy policy);
  bool release_cached(LargeBlock& block, Eviction eviction);
  void evict(ze_context_handle_t context, std::uint32_t age, Eviction eviction);
  void count(const Block& block, std::int64_t bytes, bool is_cached);
  LargeBlock& take_record();
  void recycle(LargeBlock& block);

  Provider& provider_;
  Tracker& tracker_;
  const HeapEnvironment& environment_;
  OverheadAllowance& allowance_;
  HeldMemory& held_memory_;
  LargeCache cache_;
  std::atomic<bool> has_thread_caches_{false};  // some thread has had one, so a trim must visit the threads
  // One spare record is kept outside the lock, as the free of one block is mostly followed by the next
  // allocation.
  std::atomic<LargeBlock*> latest_spare_record_{nullptr};
  Lock spare_records_lock_{LockRank::table};
  IntrusiveList<LargeBlock, &LargeBlock::in_bin> spare_records_;
};

}  // namespace zemem
