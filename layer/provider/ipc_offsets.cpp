#include "provider/ipc_offsets.hpp"

#include <cstring>

#include "provider/intel_builds.hpp"

namespace zemem {
namespace {

constexpr std::size_t offset_position = 8;

Bytes offset_in(const ze_ipc_mem_handle_t& handle) {
  Bytes offset = 0;
  std::memcpy(&offset, &handle.data[offset_position], sizeof offset);
  return offset;
}

void add_offset(ze_ipc_mem_handle_t& handle, Bytes offset) {
  offset += offset_in(handle);
  std::memcpy(&handle.data[offset_position], &offset, sizeof offset);
}

}  // namespace

void IpcOffsets::add(ze_ipc_mem_handle_t& handle, Bytes offset) {
  has_added_.set(true);
  add_offset(handle, offset);
}

bool IpcOffsets::has_layers_offset(const ze_ipc_mem_handle_t& handle) const {
  return has_added_.get() && offset_in(handle) != 0;
}

Outcome IpcOffsets::test(ze_context_handle_t context, const Device& device) {
  const std::uint32_t build = provider_.facts().intel_build;
  const bool may_have_offsets = build == 0 ? device.is_intels : build >= intel_builds::ipc_offsets;
  if (!may_have_offsets || verdict_.get() != Verdict::untested) return {};
  // A driver that does not tell its build may be an old one, which keeps the type of memory in the first of
  // these bytes. That byte stays 0.
  constexpr Bytes test_offset = 4608;
  // The export descriptor keeps the allocation out of the driver's own pool, so that its offset starts as 0.
  const ze_external_memory_export_desc_t exportable{ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC, nullptr,
                                                    ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF};
  const ze_device_mem_alloc_desc_t desc{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, &exportable};
  const Provider::Grant grant = provider_.allocate(
      {{Kind::device, &device}, context, device.handle, &desc, nullptr, driver_page_size}, StackId::none);
  if (!grant.ok()) return grant;

  Verdict verdict = Verdict::ignored;
  ze_ipc_mem_handle_t handle{};
  if (next::ipc_handle(context, pointer_to(grant.segment.range.base), &handle) == ZE_RESULT_SUCCESS) {
    ze_ipc_mem_handle_t shifted = handle;
    add_offset(shifted, test_offset);
    void* opened = nullptr;
    if (offset_in(handle) == 0 &&
        next::open_ipc_handle(context, device.handle, shifted, 0, &opened) == ZE_RESULT_SUCCESS) {
      void* base = opened;
      next::address_range(context, opened, &base, nullptr);
      if (address_of(opened) - address_of(base) == test_offset) verdict = Verdict::honoured;
      next::close_ipc_handle(context, base);
    }
    next::put_ipc_handle(context, handle);
  }
  provider_.release(grant.segment, context, FreePolicy::plain);
  verdict_.set(verdict);
  return {};
}

}  // namespace zemem
