// One driver's memory. It routes each request by its size to the slabs or to a segment of its own, trims and
// tries again when memory is short, and keeps the promise of a free's policy.
#pragma once

#include "heap/allocator.hpp"
#include "heap/handle_blocks.hpp"
#include "heap/held_blocks.hpp"
#include "heap/large/large_allocator.hpp"
#include "heap/slab/slab_allocator.hpp"
#include "provider/device_summary.hpp"

namespace zemem {

struct HeapOptions {
  Bytes pool_threshold = 0;  // 0 turns off slabs, and the cache with them
  Bytes largest_cached = 0;
  MemoryShare cache_limit;
  // Slabs and the slack of reused blocks may together cost a device's memory divided by this, beyond what the
  // bare driver would hold. Requests that would cost more go to the driver as they came.
  Bytes overhead_divisor = 20;
};

// What a wrapping allocator can ask for beyond the request itself.
struct Placement {
  bool may_share_slab = true;
  Bytes before_in_slab = 0;  // 0, or a power of two that is at least 512 and the alignment
  Bytes after_in_slab = 0;
  Bytes after_alone = 0;          // in a segment of its own
  StackId stack = StackId::none;  // without one, a pooled block gets a stack only if it is sampled
};

// What a free's policy comes to.
struct Disposal {
  ze_result_t result = ZE_RESULT_SUCCESS;  // any other refuses the free
  FreePolicy policy = FreePolicy::plain;   // for the driver, if the block goes there
  WorkMark work;                           // that may still use the block; empty after a plain free
};

class Heap final : public Allocator {
 public:
  // Blocks that wait for work may take this much. Beyond it their context is pooled no more.
  static constexpr Bytes most_held_bytes = 4 * MiB;

  Heap(Provider& provider, const HeapEnvironment& environment, const HeapOptions& options);

  Allocation allocate(const Request& request) override { return allocate(request, {}); }
  Allocation allocate(const Request& request, const Placement& placement);
  std::optional<ze_result_t> deallocate(const Block& block, const FreeCall& call) override;
  void trim(ze_context_handle_t context) override;
  ze_result_t destroy_context(ze_context_handle_t context, DriverCall destroy) override;
  void restart_in_child() override;

  // deallocate() in its three steps, between which a wrapping allocator does its own work.
  // 1. Waits if the policy says so and the driver will not see the free. For a block that goes to the driver,
  //    it waits no longer than `patience`.
  Disposal apply_policy(const Block& block, const FreeCall& call, Timeout patience = {});
  // 2. Ends the block for the program, and updates `block`. Of racing frees only one gets true.
  bool claim(Block& block, StackId freed_at = StackId::none);
  // 3. Lets its memory be reused. If the driver refuses, the block is live again.
  ze_result_t release(const Block& block, ze_context_handle_t living, Disposal disposal);
  // In place of 3 when the program's call has long returned: what cannot go now is held until it can.
  void release_later(HeldBlock held);

  // The live and freed blocks of one context, or of all for null. `visit` runs under a lock.
  void for_each(ze_context_handle_t context, FunctionRef<void(const Block&)> visit);
  // How small requests of this kind are served. `device` is null if the request names none.
  Pooling pooling_of(Kind kind, const Device* device) const;

  // The steady allocation of a block that is not in a slab, for a bare request. Null if the cache has none.
  LargeBlock* try_reuse(const PoolKey& key, Bytes size, Bytes alignment) {
    // A small block has no stack unless it is sampled, and that is left to the general path.
    const bool is_small = size <= options_.pool_threshold;
    Sampler& sampler = environment_.threads.current().sampler;
    if (size - 1 >= options_.largest_cached || (is_small && sampler.is_due(size))) return nullptr;
    LargeBlock* block = large_.reuse(key, size, alignment, {.is_cacheable = true, .is_small = is_small});
    if (block != nullptr && is_small) sampler.skip(size);
    return block;
  }

  // Repeats an attempt that finds memory short, for as long as a trim gives some back.
  Allocation trim_and_retry(int least_retries, FunctionRef<Allocation()> attempt);

  // For a block that try_allocate_with_refill() has handed out, and that is due to be sampled.
  void sample_slot(Address address) { sample(tracker_.block_in(*tracker_.find_slab(address), address)); }

  Provider& provider() { return provider_; }
  Tracker& tracker() { return tracker_; }
  SlabAllocator& slabs() { return slabs_; }
  LargeAllocator& large() { return large_; }
  HandleBlocks& handles() { return handles_; }

 private:
  Allocation allocate_in_slab(const Request& request, const Placement& placement);
  void sample(Block block);
  ze_result_t give_up(const Block& block, ze_context_handle_t living, FreePolicy policy, bool is_idle);
  void release_held(ze_context_handle_t context, bool even_in_use);
  void limit_held(ze_context_handle_t context);
  void count_free(const Block& block, std::int64_t bytes);

  Provider& provider_;
  const HeapEnvironment& environment_;
  const HeapOptions options_;
  Tracker tracker_;
  OverheadAllowance allowance_;
  SlabAllocator slabs_;
  LargeAllocator large_;
  HandleBlocks handles_{provider_, tracker_, environment_};
  HeldBlocks held_;
};

}  // namespace zemem
