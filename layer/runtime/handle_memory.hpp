// The program's calls for memory that does not come from zeMemAlloc*, on one driver: physical and virtual
// memory, opened IPC handles, and the memory of images.
#pragma once

#include "runtime/allocations.hpp"
#include "sanitizer/virtual_ranges.hpp"

namespace zemem {

class HandleMemory {
 public:
  using Context = ze_context_handle_t;

  HandleMemory(const Services& services, Heap& heap, Allocations& allocations)
      : services_(services), heap_(heap), allocations_(allocations) {}

  // Handles the budget, the retry and the explanation of a failure, as for zeMemAlloc*. It also fills in the
  // stack.
  ze_result_t allocate(std::string_view function, Segment wanted, const HandleBlocks::Calls& calls);
  ze_result_t free(std::string_view function, HandleBlocks::Key key, DriverCall in_driver);

  // `create` sets *handle, and `destroy` undoes that.
  ze_result_t create_physical(Context context, ze_device_handle_t device, const ze_physical_mem_desc_t& desc,
                              const ze_physical_mem_handle_t* handle, DriverCall create, DriverCall destroy);
  // `open` sets *pointer.
  ze_result_t open_ipc(std::string_view function, Context context, ze_device_handle_t device,
                       void* const* pointer, DriverCall open);

  ze_result_t reserve(Context context, void* const* start, Bytes size, DriverCall in_driver);
  ze_result_t release(Range range, DriverCall in_driver);
  ze_result_t map(Range range, DriverCall in_driver);
  ze_result_t unmap(Range range, DriverCall in_driver);
  VirtualRanges& virtual_ranges() { return virtual_ranges_; }

 private:
  const Services& services_;
  Heap& heap_;
  Allocations& allocations_;
  VirtualRanges virtual_ranges_;
};

}  // namespace zemem
