// Calls that the driver would answer for a whole allocation, such as a slab. The layer answers them for the
// block.
#pragma once

#include "provider/ipc_offsets.hpp"
#include "runtime/allocations.hpp"

namespace zemem {

// Each method takes the program's own call, so that it can make it unchanged or with another pointer.
class BlockCalls {
 public:
  using CallWith = FunctionRef<ze_result_t(const void* pointer)>;

  BlockCalls(const Services& services, Provider& provider, Heap& heap, Allocations& allocations)
      : services_(services), heap_(heap), allocations_(allocations), ipc_offsets_(provider) {}

  ze_result_t address_range(Address address, void** base, std::size_t* size, CallWith in_driver);
  ze_result_t properties(Address address, ze_memory_allocation_properties_t* answer, CallWith in_driver);

  // Refuses for a pooled block.
  ze_result_t export_memory(std::string_view function, Address address, DriverCall in_driver);
  // Shares a pooled block too, where the driver's handles can carry its offset.
  ze_result_t ipc_handle(std::string_view function, Address address, ze_ipc_mem_handle_t* handle,
                         CallWith in_driver);
  ze_result_t file_of_ipc_handle(const ze_ipc_mem_handle_t& handle, DriverCall in_driver);
  ze_result_t close_ipc_handle(ze_context_handle_t context, Address address, DriverCall in_driver);

  ze_result_t make_resident(ze_device_handle_t device, Range range, Residency::InDriver in_driver);
  ze_result_t evict(ze_device_handle_t device, Range range, Residency::InDriver in_driver);

  // For advice and attributes. These stick to the driver's allocation, so its memory is never reused for
  // another block.
  ze_result_t advise(Address address, DriverCall in_driver);
  ze_result_t set_atomic_access(Address address, std::uint32_t flags, DriverCall in_driver);
  ze_result_t get_atomic_access(Address address, std::uint32_t* flags, DriverCall in_driver);

  // An image can be created on top of device memory. Older drivers put it at the start of the allocation, so
  // on those this reports a finding and returns false for a pooled block. A query of such an image's pitch
  // shows that the program is about to allocate memory for one.
  bool may_underlie_image(Address address);
  void expect_images_over_memory();
  // The same check for a kernel argument that is changed in a mutable list of this device. If the argument
  // points to another device, Intel's driver maps that whole allocation at the argument's address.
  bool may_be_mutable_argument(Address address, const Device& device);
  void expect_mutable_arguments();

  ze_result_t map_to_host(Address address, void** mapped, CallWith in_driver);
  ze_result_t set_free_callback(Address address, const newer::FreeCallbackDesc* callback,
                                DriverCall in_driver);

 private:
  // Runs `on_block` for a live block and `in_driver` for a pointer that the layer does not know. Refuses a
  // pointer into freed or unused memory that the layer holds, as the driver would have.
  ze_result_t with_block(Address address, DriverCall in_driver,
                         FunctionRef<ze_result_t(const Block&)> on_block);

  // Stops allocating from the block's pool, after a change that affects its whole slab.
  void stop_pool_of(const Block& block, std::string_view cause);

  const Services& services_;
  Heap& heap_;
  Allocations& allocations_;
  IpcOffsets ipc_offsets_;
  std::atomic<bool> expects_images_ = false;
  std::atomic<bool> expects_mutable_arguments_ = false;
};

}  // namespace zemem
