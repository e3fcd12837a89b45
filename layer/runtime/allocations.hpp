// The general path of an allocation and of a free, on one driver: it checks the call, has the allocator serve
// it, and tells the user what went wrong.
#pragma once

#include "runtime/services.hpp"

namespace zemem {

class Allocations {
 public:
  // `allocator` is the heap itself, or what wraps it.
  Allocations(const Services& services, Heap& heap, Allocator& allocator)
      : services_(services), heap_(heap), allocator_(allocator) {}

  // `request.owner.device` and `request.given` are filled in here.
  ze_result_t allocate(Request request, void** pointer);
  ze_result_t free(const FreeCall& call);
  // `block` is what the tracker has at this address. One that has left the layer's hands may still be
  // remembered, with its stacks.
  std::optional<Block> recall(Address address, std::optional<Block> block);
  // After more memory was taken or made resident on this device.
  void check_overcommit(const Device& device);

  // The steady calls for a block that has a segment of its own. Each gives false, having changed nothing, if
  // the general path must decide. Only for a heap that nothing wraps or traces.
  bool try_reuse(const PoolKey& key, Bytes size, Bytes alignment, void** pointer) {
    ThreadState* thread = this_thread_state;
    const LargeBlock* block = thread != nullptr ? heap_.try_reuse(key, size, alignment) : nullptr;
    if (block == nullptr) return false;
    *pointer = pointer_to(block->base.get());
    const ThreadState::Access access(*thread);
    thread->calls.push({block->base.get(), size, key.kind});
    return true;
  }
  bool try_cache(ze_context_handle_t context, Address address) {
    return heap_.large().try_cache(context, address);
  }

 private:
  Allocation serve(const Request& request);
  ze_result_t free_block(const FreeCall& call, const Block& block);
  ze_result_t free_unknown(const FreeCall& call);
  ze_result_t refuse_free(const FreeCall& call, std::optional<Block> block);

  const Services& services_;
  Heap& heap_;
  Allocator& allocator_;
};

}  // namespace zemem
