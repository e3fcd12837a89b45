// The general path of an allocation and of a free, on one driver: it checks the call, has the allocator serve
// it, and tells the user what went wrong.
#pragma once

#include "runtime/services.hpp"
#include "sanitizer/carved_blocks.hpp"

namespace zemem {

class Allocations {
 public:
  // `allocator` is the heap itself, or what wraps it.
  Allocations(const Services& services, Provider& provider, Heap& heap, CarvedBlocks& carved,
              Allocator& allocator)
      : services_(services), provider_(provider), heap_(heap), carved_(carved), allocator_(allocator) {}

  // `request.owner.device` and `request.given` are filled in here.
  ze_result_t allocate(Request request, void** pointer);
  ze_result_t free(const FreeCall& call);
  // Returns the best description of an address for a finding. That is `block`, which the heap has there now,
  // or else a recently freed block that is remembered with its stacks.
  std::optional<Block> recall(Address address, std::optional<Block> block);
  // After more memory was taken or made resident on this device.
  void check_overcommit(const Device& device);

 private:
  Allocation serve(const Request& request);
  FreeCall as_without_zemem(FreeCall call, const Block& block);
  ze_result_t free_block(const FreeCall& made, const Block& block);
  ze_result_t free_unknown(const FreeCall& call);
  ze_result_t refuse_free(const FreeCall& call, std::optional<Block> block);

  const Services& services_;
  Provider& provider_;
  Heap& heap_;
  CarvedBlocks& carved_;
  Allocator& allocator_;
};

}  // namespace zemem
