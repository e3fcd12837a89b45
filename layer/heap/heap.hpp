// One driver's memory. It routes each request by its size to the slabs or to a segment of its own, trims and
// tries again when memory is short, and applies the policy of each free. Other folders call only this class,
// and never its parts.
#pragma once

#include "heap/allocator.hpp"
#include "heap/handle_blocks.hpp"
#include "heap/held_blocks.hpp"
#include "heap/large/large_allocator.hpp"
#include "heap/residency.hpp"
#include "heap/slab/slab_allocator.hpp"
#include "heap/slab/slab_mapper.hpp"
#include "provider/device_summary.hpp"

namespace zemem {

struct HeapOptions {
  Bytes pool_threshold = 0;  // 0 turns off slabs, and the cache with them
  Bytes largest_cached = 0;
  MemoryShare cache_limit;
  // Slabs and the slack of reused blocks may together cost a device's memory divided by this, beyond what the
  // bare driver would hold. Requests that would cost more go to the driver as they came.
  Bytes overhead_divisor = 20;
  // A thread that reuses large blocks at shorter intervals than this, in seconds, samples their stacks.
  double sampled_reuse_gap = 5e-6;
};

// What a wrapping allocator can ask for beyond the request itself.
struct Placement {
  bool may_share_slab = true;
  Bytes before_in_slab = 0;  // 0, or a power of two that is at least 512 and the alignment
  Bytes after_in_slab = 0;
  Bytes after_alone = 0;          // in a segment of its own
  StackId stack = StackId::none;  // without one, a pooled block gets a stack only if it is sampled
};

class Heap final : public Allocator {
 public:
  Heap(Provider& provider, const HeapEnvironment& environment, const HeapOptions& options);

  Allocation allocate(const Request& request) override { return allocate(request, {}); }
  Allocation allocate(const Request& request, const Placement& placement);
  std::optional<ze_result_t> deallocate(const Block& block, const FreeCall& call) override;
  void trim(ze_context_handle_t context) override;
  ze_result_t destroy_context(ze_context_handle_t context, DriverCall destroy) override;
  void restart_in_child() override;

  // deallocate() in its three steps, between which a wrapping allocator does its own work.
  // 1. Waits if the policy says so. A block that is about to go to the driver leaves that to the driver.
  enum class Destination : std::uint8_t { heap, caller };
  FreePlan apply_policy(const Block& block, const FreeCall& call,
                        Destination destination = Destination::heap);
  // 2. Marks the block as freed, which is called claiming it, and updates `block`. If several threads free
  // the same block at once, only one gets true.
  bool claim(Block& block, StackId freed_at = StackId::none);
  // Between 2 and 3, for a block that no work is using any more. See Block::is_closed.
  void note_closed(const Block& block);
  // 3. Lets its memory be reused. If the driver refuses, the block is live again.
  ze_result_t release(const Block& block, ze_context_handle_t living, FreePlan plan);
  // Replaces step 3 for a block whose free returned long ago, such as one from the quarantine. If work may
  // still use the block, it is held until that work has ended.
  enum class Urgency : std::uint8_t { routine, trim };
  void release_later(HeldBlock held, Urgency urgency);

  // Used when a trim was not enough to save a call from failing. All memory that is held back for work goes
  // to the driver, which then waits for that work or defers the free.
  void give_up_held();
  // The last resort after give_up_held(). Returns true if the driver may have more room afterwards.
  bool wait_for_deferred() { return held_memory_.wait_for_deferred(); }
  // Starts a new epoch, and gives back the cached blocks that have been unused for `age` epochs. Returns
  // false once the heap keeps no freed memory.
  bool decay(std::uint32_t age);

  // What is at an address. See Tracker for these.
  using Home = Tracker::Home;
  std::optional<Block> find(Address address) { return tracker_.find(address); }
  std::optional<Block> find_live(Address address) { return tracker_.find_live(address); }
  std::optional<Home> find_home(Range range) { return tracker_.find_home(range); }
  bool is_covered_by_alias(Range range) { return tracker_.is_covered_by_alias(range); }
  std::optional<Block> find_gone(Address address) { return tracker_.find_gone(address); }
  std::vector<Block> gone_newest_first() { return tracker_.gone_newest_first(); }
  bool was_in_slab(Address address) { return tracker_.was_in_slab(address); }
  bool is_being_removed(Address address) { return tracker_.is_being_removed(address); }
  // The live and freed blocks of one context, or of all for null. `visit` runs under a lock.
  void for_each(ze_context_handle_t context, FunctionRef<void(const Block&)> visit);

  // These are about one live block. A block that was exported or advised is never cached.
  std::optional<std::uint64_t> id_of(const Block& block) {
    return tracker_.id_of(block, held_memory_.progress());
  }
  BlockFacts facts_of(const Block& block) { return tracker_.facts_of(block); }
  void note_export(const Block& block);
  void note_advice(const Block& block);
  // Keeps its free off the fast paths. False if it is no longer live.
  bool watch_free(const Block& block);
  void set_atomic_access(const Block& block, std::uint32_t flags);
  std::optional<std::uint32_t> atomic_access_of(const Block& block);
  // For a block in a slab, the heap calls the callback itself. Any other block goes to the driver as soon as
  // it is freed, and the driver calls it.
  void set_free_callback(const Block& block, const newer::FreeCallbackDesc& callback);

  // See Residency for these.
  bool try_make_resident(ze_device_handle_t device, Range range) const {
    return Residency::try_make_resident(tracker_, device, range);
  }
  Residency::Result make_resident(const Block& block, const Device& device, Range range,
                                  Residency::InDriver in_driver) {
    return residency_.make_resident(block, device, range, in_driver);
  }
  ze_result_t evict(const Block& block, const Device& device, Range range, Residency::InDriver in_driver) {
    return residency_.evict(block, device, range, in_driver);
  }

  // Blocks that are found by a handle. See HandleBlocks for these.
  Allocation allocate_by_handle(const Segment& wanted, const HandleBlocks::Calls& calls) {
    return trim_and_retry([&] { return handles_.allocate(wanted, calls); });
  }
  ze_result_t free_by_handle(HandleBlocks::Key key, DriverCall destroy) {
    return handles_.deallocate(key, destroy);
  }
  std::optional<Segment> find_by_handle(HandleBlocks::Key key) { return handles_.find(key); }
  void for_each_by_handle(FunctionRef<void(const Block&)> visit) { handles_.for_each(nullptr, visit); }

  // How small requests of this kind are served. `device` is null if the request names none.
  Pooling pooling_of(Kind kind, const Device* device) const;
  // When these two return, no thread hands out a slot of those pools. The second is for a block in a slab,
  // and returns false if its pool was already closed.
  void stop_pooling(Kind kind) { slabs_.stop(kind); }
  bool stop_pool_of(const Block& block);
  static bool is_pool_open(const Block& block);
  // Whether a block of device memory would find room in a slab that the heap has already.
  bool has_slot_for(ze_device_handle_t device, Bytes size);
  void describe_pools(SlabMapper& mapper, FunctionRef<bool(Owner)> is_wanted,
                      std::vector<snapshot::Pool>& out);
  const DriverFacts& facts() const { return provider_.facts(); }

  // The allocation and free of a cached block, for a request with no chained structure. They return 0 and
  // false if the general path must decide.
  Address try_reuse(const PoolKey& key, Bytes size, Bytes alignment);
  bool try_cache(ze_context_handle_t context, Address address, FreePolicy policy) {
    return large_.try_cache(context, address, policy);
  }

  // Repeats an attempt that finds memory short, for as long as a trim gives some back.
  Allocation trim_and_retry(FunctionRef<Allocation()> attempt, const Request* request = nullptr);

  // For a block that try_allocate_with_refill() has handed out, and that is due to be sampled.
  void sample_slot(Address address) { sample(tracker_.block_in(*tracker_.find_slab(address), address)); }

 private:
  Allocation allocate_in_slab(const Request& request, const Placement& placement);
  bool could_fit(const Request& request);
  void sample(const Block& block);
  void sample(Block block, Sampler& sampler, Bytes interval);
  bool may_sample_reuse(ThreadState& thread, Bytes size);
  bool hold(const Block& block, FreePlan& plan, Urgency urgency);
  ze_result_t give_up(const Block& block, ze_context_handle_t living, const FreePlan& plan);
  void release_held(ze_context_handle_t context, Urgency urgency, bool even_in_use = false);
  void count_free(const Block& block, std::int64_t bytes);

  Provider& provider_;
  const HeapEnvironment& environment_;
  const HeapOptions options_;
  Tracker tracker_;
  OverheadAllowance allowance_;
  HeldMemory held_memory_{provider_, environment_.work};
  SlabAllocator slabs_;
  LargeAllocator large_;
  HandleBlocks handles_{provider_, tracker_, environment_};
  HeldBlocks held_{held_memory_};
  Residency residency_{tracker_, environment_.work, environment_.statistics};
};

}  // namespace zemem
