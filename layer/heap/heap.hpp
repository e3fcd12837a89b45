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
  enum class Fate : std::uint8_t { usual, kept_by_caller };
  Disposal apply_policy(const Block& block, const FreeCall& call, Fate fate = Fate::usual);
  // 2. Ends the block for the program, and updates `block`. Of racing frees only one gets true.
  bool claim(Block& block, StackId freed_at = StackId::none);
  // 3. Lets its memory be reused. If the driver refuses, the block is live again.
  ze_result_t release(const Block& block, ze_context_handle_t living, Disposal disposal);
  // In place of 3 when the program's call has long returned: what cannot go now is held until it can.
  enum class Occasion : std::uint8_t { routine, trim };
  void release_later(HeldBlock held, Occasion occasion);

  // After a trim, before a call fails: the driver gets all that is held for work, and sees to that work. True
  // if it may have more room afterwards than the statistics show.
  bool give_up_held();
  // Ages what the heap keeps by an epoch, and gives back what is this many old. False once it keeps nothing.
  bool decay(std::uint32_t age);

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
  Allocation trim_and_retry(FunctionRef<Allocation()> attempt);

  // For a block that try_allocate_with_refill() has handed out, and that is due to be sampled.
  void sample_slot(Address address) { sample(tracker_.block_in(*tracker_.find_slab(address), address)); }

  WorkModel& work() { return environment_.work; }
  Provider& provider() { return provider_; }
  Tracker& tracker() { return tracker_; }
  SlabAllocator& slabs() { return slabs_; }
  LargeAllocator& large() { return large_; }
  HandleBlocks& handles() { return handles_; }

 private:
  Allocation allocate_in_slab(const Request& request, const Placement& placement);
  void sample(Block block);
  bool hold(const Block& block, Disposal& disposal, Occasion occasion);
  ze_result_t give_up(const Block& block, ze_context_handle_t living, const Disposal& disposal);
  void release_held(ze_context_handle_t context, Occasion occasion, bool even_in_use = false);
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
};

}  // namespace zemem
