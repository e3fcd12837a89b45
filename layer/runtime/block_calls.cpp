#include "runtime/block_calls.hpp"

#include "provider/intel_builds.hpp"
#include "sanitizer/call_errors.hpp"

namespace zemem {
namespace {

// An address that no driver knows. Passing it gets the driver's own answer for an unknown pointer.
const void* unknown_pointer() {
  static const char anchor = 0;
  return &anchor;
}

}  // namespace

ze_result_t BlockCalls::with_block(Address address, DriverCall in_driver,
                                   FunctionRef<ze_result_t(const Block&)> on_block) {
  const auto block = heap_.find(address);
  if (!block) return in_driver();
  return block->holds(address) ? on_block(*block) : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t BlockCalls::address_range(Address address, void** base, std::size_t* size, CallWith in_driver) {
  const auto block = heap_.find(address);
  if (!block || block->is_import) return in_driver(pointer_to(address));
  if (!block->holds(address)) return in_driver(unknown_pointer());
  if (block->owner.device != nullptr && !block->owner.device->is_gpu()) {
    // An NPU's driver returns the address as the NPU sees it, so its answer is kept. Only the size is
    // corrected, to hide a red zone.
    const ze_result_t result = in_driver(pointer_to(address));
    if (result == ZE_RESULT_SUCCESS && size != nullptr && block->segment.size != block->range.size)
      *size = block->range.size;
    return result;
  }
  if (base != nullptr) *base = pointer_to(block->range.base);
  if (size != nullptr) *size = block->range.size;
  return ZE_RESULT_SUCCESS;
}

ze_result_t BlockCalls::properties(Address address, ze_memory_allocation_properties_t* answer,
                                   CallWith in_driver) {
  const auto ask = [&] { return in_driver(pointer_to(address)); };
  const auto block = heap_.find(address);
  if (!block || answer == nullptr) return ask();
  if (!block->holds(address)) return in_driver(unknown_pointer());

  const bool exports =
      find_in_chain(answer->pNext, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD) != nullptr ||
      find_in_chain(answer->pNext, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_WIN32) != nullptr;
  const ze_result_t result = exports ? export_memory("zeMemGetAllocProperties", address, ask) : ask();
  if (result == ZE_RESULT_SUCCESS) answer->id = heap_.id_of(*block).value_or(answer->id);
  return result;
}

ze_result_t BlockCalls::export_memory(std::string_view function, Address address, DriverCall in_driver) {
  return with_block(address, in_driver, [&](const Block& block) {
    if (block.is_pooled()) {
      heap_.stop_pooling(block.owner.kind);
      report_pooled_export(function, block, services_.diagnostics);
      return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    }
    const ze_result_t result = in_driver();
    if (result != ZE_RESULT_SUCCESS) return result;
    heap_.note_export(block);
    return result;
  });
}

ze_result_t BlockCalls::ipc_handle(std::string_view function, Address address, ze_ipc_mem_handle_t* handle,
                                   CallWith in_driver) {
  const auto as_it_came = [&] { return in_driver(pointer_to(address)); };
  const auto block = heap_.find_live(address);
  if (!block || !block->is_in_slab() || handle == nullptr)
    return export_memory(function, address, as_it_came);
  const Device* device = block->owner.device != nullptr ? block->owner.device : heap_.facts().first();
  heap_.trim_and_retry([&] { return Allocation{ipc_offsets_.test(block->context, *device)}; });
  if (!ipc_offsets_.are_honoured()) return export_memory(function, address, as_it_came);

  // The peer maps the whole slab, and may keep it after this block is freed.
  stop_pool_of(*block, "an IPC handle");
  const ze_result_t result = in_driver(pointer_to(block->segment.base));
  if (result != ZE_RESULT_SUCCESS) return result;
  ipc_offsets_.add(*handle, block->range.base - block->segment.base);
  heap_.note_export(*block);
  return result;
}

ze_result_t BlockCalls::file_of_ipc_handle(const ze_ipc_mem_handle_t& handle, DriverCall in_driver) {
  if (!ipc_offsets_.has_layers_offset(handle)) return in_driver();
  heap_.stop_pooling(Kind::device);
  report_lost_ipc_offset("zeMemGetFileDescriptorFromIpcHandleExp", services_.diagnostics);
  return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

void BlockCalls::stop_pool_of(const Block& block, std::string_view cause) {
  if (!heap_.stop_pool_of(block)) return;
  services_.diagnostics.log.write(LogLevel::info,
                                  "{} on a {} reaches its whole slab, so its pool hands out no more", cause,
                                  describe(block));
}

bool BlockCalls::may_underlie_image(Address address) {
  const auto block = heap_.find_live(address);
  if (!block || !block->is_pooled() || heap_.facts().intel_build >= intel_builds::pitched_images) return true;
  heap_.stop_pooling(block->owner.kind);
  report_base_address_use("zeImageCreate over the memory", *block, services_.diagnostics);
  return false;
}

void BlockCalls::expect_images_over_memory() {
  if (heap_.facts().intel_build >= intel_builds::pitched_images || expects_images_.exchange(true)) return;
  heap_.stop_pooling(Kind::device);
  services_.diagnostics.log.write(
      LogLevel::info,
      "this driver cannot lay an image over a pooled block, so device memory is pooled no more");
}

bool BlockCalls::may_be_mutable_argument(Address address, const Device& device) {
  const auto block = heap_.find_live(address);
  if (!block || !block->is_pooled() || !is_peer(*block, device)) return true;
  heap_.stop_pooling(Kind::device);
  report_base_address_use("zeCommandListUpdateMutableCommandsExp, with an argument on another device,",
                          *block, services_.diagnostics);
  return false;
}

void BlockCalls::expect_mutable_arguments() {
  const std::deque<Device>& devices = heap_.facts().devices;
  const auto is_root = [](const Device& device) { return device.root == &device; };
  if (std::ranges::count_if(devices, is_root) < 2 || expects_mutable_arguments_.exchange(true)) return;
  heap_.stop_pooling(Kind::device);
  services_.diagnostics.log.write(
      LogLevel::info,
      "a mutable command list cannot be given a pooled block of another device, so "
      "device memory is pooled no more");
}

// Intel's driver treats this call as a free of whatever allocation contains the pointer.
ze_result_t BlockCalls::close_ipc_handle(ze_context_handle_t context, Address address, DriverCall in_driver) {
  const auto block = heap_.find(address);
  // A driver may open a handle of this very process at the exported block's own address.
  if (!block || (block->is_exported && block->holds(address))) return in_driver();
  return allocations_.free({"zeMemCloseIpcHandle", context, address});
}

ze_result_t BlockCalls::make_resident(ze_device_handle_t handle, Range range, Residency::InDriver in_driver) {
  const auto as_it_came = [&] { return in_driver(range); };
  const Device* device = heap_.facts().find(handle);
  if (device == nullptr) return as_it_came();
  return with_block(range.base, as_it_came, [&](const Block& block) {
    const Residency::Result made = heap_.make_resident(block, *device, range, in_driver);
    if (!made.is_new_on_peer) return made.result;
    report_peer_residency(block, *device, services_.diagnostics);
    allocations_.check_overcommit(*device);
    return made.result;
  });
}

ze_result_t BlockCalls::evict(ze_device_handle_t handle, Range range, Residency::InDriver in_driver) {
  const auto as_it_came = [&] { return in_driver(range); };
  const Device* device = heap_.facts().find(handle);
  if (device == nullptr) return as_it_came();
  return with_block(range.base, as_it_came, [&](const Block& block) {
    services_.in_flight.check_eviction(block, heap_, *device);
    return heap_.evict(block, *device, range, in_driver);
  });
}

ze_result_t BlockCalls::advise(Address address, DriverCall in_driver) {
  const auto block = heap_.find(address);
  if (block && !block->is_in_slab()) {
    heap_.note_advice(*block);
  } else if (block) {
    stop_pool_of(*block, "advice or an attribute");
  }
  return in_driver();
}

ze_result_t BlockCalls::set_atomic_access(Address address, std::uint32_t flags, DriverCall in_driver) {
  return with_block(address, in_driver, [&](const Block& block) {
    const ze_result_t result = advise(address, in_driver);
    if (result == ZE_RESULT_SUCCESS && block.is_in_slab()) heap_.set_atomic_access(block, flags);
    return result;
  });
}

ze_result_t BlockCalls::get_atomic_access(Address address, std::uint32_t* flags, DriverCall in_driver) {
  return with_block(address, in_driver, [&](const Block& block) {
    if (!block.is_in_slab() || flags == nullptr) return in_driver();
    const std::optional<std::uint32_t> access = heap_.atomic_access_of(block);
    // If the pool is closed, the slab may have an attribute that was set for another block. This block has
    // none, so it gets the error that Intel's driver returns in that case.
    if (!access) return Heap::is_pool_open(block) ? in_driver() : ZE_RESULT_ERROR_INVALID_ARGUMENT;
    *flags = *access;
    return ZE_RESULT_SUCCESS;
  });
}

// The driver maps from the start of its allocation.
ze_result_t BlockCalls::map_to_host(Address address, void** mapped, CallWith in_driver) {
  const auto as_it_came = [&] { return in_driver(pointer_to(address)); };
  return with_block(address, as_it_came, [&](const Block& block) {
    if (!block.is_pooled()) return as_it_came();
    const ze_result_t result = in_driver(pointer_to(block.segment.base));
    if (result == ZE_RESULT_SUCCESS)
      *mapped = pointer_to(address_of(*mapped) + (block.range.base - block.segment.base));
    return result;
  });
}

// For a pooled block, the driver would call back only when the whole slab is freed, so the layer keeps the
// callback itself. For a block with its own segment the driver keeps it, so that block is never cached.
ze_result_t BlockCalls::set_free_callback(Address address, const newer::FreeCallbackDesc* callback,
                                          DriverCall in_driver) {
  return with_block(address, in_driver, [&](const Block& block) {
    if (callback == nullptr) return in_driver();
    heap_.set_free_callback(block, *callback);
    return block.is_in_slab() ? ZE_RESULT_SUCCESS : in_driver();
  });
}

}  // namespace zemem
