#include "runtime/images.hpp"

namespace zemem {
namespace {

// 0 for the planar, packed-video and newer layouts.
Bytes pixel_size_of(const ze_image_format_t& format) {
  constexpr std::array<Bytes, 14> by_layout{1, 2, 4, 2, 4, 4, 8, 8, 16, 4, 4, 2, 2, 2};
  static_assert(ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 == 8 && ZE_IMAGE_FORMAT_LAYOUT_4_4_4_4 == 13);
  std::uint32_t layout = 0;
  std::memcpy(&layout, &format.layout, sizeof layout);
  return layout < by_layout.size() ? by_layout.at(layout) : 0;
}

}  // namespace

ze_result_t Images::create(const ze_image_desc_t* desc, ze_image_handle_t* image, DriverCall in_driver) {
  const ze_result_t result = in_driver();
  if (result != ZE_RESULT_SUCCESS || desc->type == ZE_IMAGE_TYPE_BUFFER) return result;
  // Array layers are left out, so the size is never too large.
  const bool has_rows = desc->type != ZE_IMAGE_TYPE_1D && desc->type != ZE_IMAGE_TYPE_1DARRAY;
  const ze_image_region_t whole{.width = static_cast<std::uint32_t>(desc->width),
                                .height = has_rows ? desc->height : 1,
                                .depth = desc->type == ZE_IMAGE_TYPE_3D ? desc->depth : 1};
  best_effort([&] { shapes_.add(*image, {pixel_size_of(desc->format), whole}); });
  return result;
}

ze_result_t Images::destroy(ze_image_handle_t image, DriverCall in_driver) {
  return shapes_.destroy(image, [&](const Shape* /*shape*/) { return in_driver(); });
}

void Images::describe_copy(CommandCheck& check, const ImageCopy& copy) {
  const Shape* shape = shapes_.find(copy.image);
  if (shape == nullptr || shape->pixel_size == 0) return check.touch(copy.access, {copy.memory, 1});
  const ze_image_region_t& pixels = copy.part != nullptr ? *copy.part : shape->whole;
  // Drivers ignore the dimensions that an image does not have.
  Region region{copy.memory, pixels.width * shape->pixel_size, std::min(pixels.height, shape->whole.height),
                std::min(pixels.depth, shape->whole.depth)};
  region.row_pitch = copy.row_pitch != 0 ? copy.row_pitch : region.row_size;
  region.slice_pitch = copy.slice_pitch != 0 ? copy.slice_pitch : region.row_pitch * region.rows;
  check.touch(copy.access, region.bounds());
}

}  // namespace zemem
