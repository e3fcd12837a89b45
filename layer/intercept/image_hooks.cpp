// The Image table, and the CommandList table's copies between images and memory.
#include "intercept/appending.hpp"

namespace zemem {
namespace {

using newer::Event;
using newer::List;

// 0 for the planar, packed-video and newer layouts.
Bytes pixel_size_of(const ze_image_format_t& format) {
  constexpr std::array<Bytes, 14> by_layout{1, 2, 4, 2, 4, 4, 8, 8, 16, 4, 4, 2, 2, 2};
  static_assert(ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 == 8 && ZE_IMAGE_FORMAT_LAYOUT_4_4_4_4 == 13);
  std::uint32_t layout = 0;
  std::memcpy(&layout, &format.layout, sizeof layout);
  return layout < by_layout.size() ? by_layout.at(layout) : 0;
}

ze_result_t create_image(ze_context_handle_t context, ze_device_handle_t device, const ze_image_desc_t* desc,
                         ze_image_handle_t* image) {
  const ze_result_t result = next_of<create_image>(context, device, desc, image);
  if (result != ZE_RESULT_SUCCESS || desc->type == ZE_IMAGE_TYPE_BUFFER) return result;
  // Array layers are left out, so the size is never too large.
  const bool has_rows = desc->type != ZE_IMAGE_TYPE_1D && desc->type != ZE_IMAGE_TYPE_1DARRAY;
  const ze_image_region_t whole{.width = static_cast<std::uint32_t>(desc->width),
                                .height = has_rows ? desc->height : 1,
                                .depth = desc->type == ZE_IMAGE_TYPE_3D ? desc->depth : 1};
  best_effort([&] { layer().images.add(*image, {pixel_size_of(desc->format), whole}); });
  return result;
}

ze_result_t destroy_image(ze_image_handle_t image) {
  return run_hook(
      [&] { return layer().images.destroy(image, [&] { return next_of<destroy_image>(image); }); });
}

// A pitch of 0 means packed. Where the image's format is not known, only the first byte is checked.
auto touching(Access access, const void* memory, ze_image_handle_t image, const ze_image_region_t* part,
              Bytes row_pitch = 0, Bytes slice_pitch = 0) {
  return [=](CommandCheck& check) {
    const ImageRecord* record = layer().images.find(image);
    if (record == nullptr || record->pixel_size == 0) return check.touch(access, {address_of(memory), 1});
    const ze_image_region_t& pixels = part != nullptr ? *part : record->whole;
    // Drivers ignore the dimensions that an image does not have.
    Region region{address_of(memory), pixels.width * record->pixel_size,
                  std::min(pixels.height, record->whole.height), std::min(pixels.depth, record->whole.depth)};
    region.row_pitch = row_pitch != 0 ? row_pitch : region.row_size;
    region.slice_pitch = slice_pitch != 0 ? slice_pitch : region.row_pitch * region.rows;
    check.touch(access, region.bounds());
  };
}

ze_result_t image_to_memory(List list, void* to, ze_image_handle_t image, const ze_image_region_t* part,
                            Event signal, std::uint32_t count, Event* waits) {
  return append_checked(
      "zeCommandListAppendImageCopyToMemory", list, touching(Access::write, to, image, part),
      [&] { return next_of<image_to_memory>(list, to, image, part, signal, count, waits); });
}

ze_result_t image_from_memory(List list, ze_image_handle_t image, const void* from,
                              const ze_image_region_t* part, Event signal, std::uint32_t count,
                              Event* waits) {
  return append_checked(
      "zeCommandListAppendImageCopyFromMemory", list, touching(Access::read, from, image, part),
      [&] { return next_of<image_from_memory>(list, image, from, part, signal, count, waits); });
}

ze_result_t image_to_pitched(List list, void* to, ze_image_handle_t image, const ze_image_region_t* part,
                             std::uint32_t row_pitch, std::uint32_t slice_pitch, Event signal,
                             std::uint32_t count, Event* waits) {
  return append_checked("zeCommandListAppendImageCopyToMemoryExt", list,
                        touching(Access::write, to, image, part, row_pitch, slice_pitch), [&] {
                          return next_of<image_to_pitched>(list, to, image, part, row_pitch, slice_pitch,
                                                           signal, count, waits);
                        });
}

ze_result_t image_from_pitched(List list, ze_image_handle_t image, const void* from,
                               const ze_image_region_t* part, std::uint32_t row_pitch,
                               std::uint32_t slice_pitch, Event signal, std::uint32_t count, Event* waits) {
  return append_checked("zeCommandListAppendImageCopyFromMemoryExt", list,
                        touching(Access::read, from, image, part, row_pitch, slice_pitch), [&] {
                          return next_of<image_from_pitched>(list, image, from, part, row_pitch, slice_pitch,
                                                             signal, count, waits);
                        });
}

}  // namespace

void hook_image_copies(const HookTable& table) {
  using Table = ze_command_list_dditable_t;
  table.hook<image_to_memory>(ZEMEM_ENTRY(Table, pfnAppendImageCopyToMemory));
  table.hook<image_from_memory>(ZEMEM_ENTRY(Table, pfnAppendImageCopyFromMemory));
  table.hook<image_to_pitched>(ZEMEM_ENTRY(Table, pfnAppendImageCopyToMemoryExt, 3));
  table.hook<image_from_pitched>(ZEMEM_ENTRY(Table, pfnAppendImageCopyFromMemoryExt, 3));
}

ZEMEM_HOOK_TABLE(Image) {
  table.hook<create_image>(ZEMEM_ENTRY(ze_image_dditable_t, pfnCreate));
  table.hook<destroy_image>(ZEMEM_ENTRY(ze_image_dditable_t, pfnDestroy));
}

}  // namespace zemem
