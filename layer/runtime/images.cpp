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

// Array layers are left out, so the size is never too large.
ze_image_region_t whole_of(const ze_image_desc_t& desc) {
  const bool has_rows = desc.type != ZE_IMAGE_TYPE_1D && desc.type != ZE_IMAGE_TYPE_1DARRAY &&
                        desc.type != ZE_IMAGE_TYPE_BUFFER;
  return {.width = static_cast<std::uint32_t>(desc.width),
          .height = has_rows ? desc.height : 1,
          .depth = desc.type == ZE_IMAGE_TYPE_3D ? desc.depth : 1};
}

bool is_array(const ze_image_desc_t& desc) {
  return desc.type == ZE_IMAGE_TYPE_1DARRAY || desc.type == ZE_IMAGE_TYPE_2DARRAY;
}

// A lower bound. It assumes no padding and no mipmap levels, and one byte for each pixel of an unknown
// format.
Bytes estimate_size(const ze_image_desc_t& desc) {
  const ze_image_region_t whole = whole_of(desc);
  Bytes size = std::max<Bytes>(pixel_size_of(desc.format), 1);
  for (const Bytes factor : {whole.width, whole.height, whole.depth, is_array(desc) ? desc.arraylevels : 1}) {
    if (__builtin_mul_overflow(size, std::max<Bytes>(factor, 1), &size)) return ~Bytes{0};
  }
  return size;
}

}  // namespace

ze_result_t Images::create(ze_context_handle_t context, ze_device_handle_t device,
                           const ze_image_desc_t& desc, ze_image_handle_t* image, DriverCall in_driver) {
  Driver& driver = drivers_.of(context);
  const auto* pitched =
      reinterpret_cast<const newer::PitchedImageDesc*>(find_in_chain(desc.pNext, newer::pitched_image_type));
  if (pitched != nullptr && !driver.block_calls.may_underlie_image(address_of(pitched->memory)))
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  const Segment wanted{
      .range = {0, estimate_size(desc)},
      .owner = {Kind::image, driver.facts.find(device)},
      .context = context,
      .is_import = pitched != nullptr ||
                   find_in_chain(desc.pNext, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD) != nullptr,
      .is_estimate = true};
  const auto create_and_measure = [&](Segment& made) {
    const ze_result_t result = in_driver();
    ze_image_memory_properties_exp_t memory{ZE_STRUCTURE_TYPE_IMAGE_MEMORY_EXP_PROPERTIES};
    // Intel's driver 22.43 answers with the size of one pixel.
    if (result == ZE_RESULT_SUCCESS && next::image_memory(*image, &memory) == ZE_RESULT_SUCCESS &&
        memory.size >= wanted.range.size) {
      made.range.size = memory.size;
      made.is_estimate = false;
    }
    return result;
  };
  const ze_result_t result = driver.handle_memory.allocate(
      "zeImageCreate", wanted,
      {create_and_measure, [&] { return *image; }, [&] { return next::destroy_image(*image); }});
  if (result == ZE_RESULT_SUCCESS && desc.type != ZE_IMAGE_TYPE_BUFFER)
    best_effort([&] { shapes_.add(*image, {pixel_size_of(desc.format), whole_of(desc), is_array(desc)}); });
  return result;
}

ze_result_t Images::destroy(ze_image_handle_t image) {
  const auto in_driver = [&] { return next::destroy_image(image); };
  return shapes_.destroy(image, [&](const Shape* /*shape*/) {
    const HandleBlocks::Key key{Kind::image, image};
    for (Driver* driver : drivers_.all()) {
      if (driver->heap.find_by_handle(key))
        return driver->handle_memory.free("zeImageDestroy", key, in_driver);
    }
    return in_driver();
  });
}

Region Images::Shape::region_of(const ImageCopy& copy) const {
  const ze_image_region_t& pixels = copy.part != nullptr ? *copy.part : whole;
  // Drivers ignore the dimensions that an image does not have.
  Region region{copy.memory, pixels.width * pixel_size, std::min(pixels.height, whole.height),
                std::min(pixels.depth, whole.depth)};
  region.row_pitch = copy.row_pitch != 0 ? copy.row_pitch : region.row_size;
  region.slice_pitch = copy.slice_pitch != 0 ? copy.slice_pitch : region.row_pitch * region.rows;
  return region;
}

void Images::describe_copy(CommandCheck& check, const ImageCopy& copy) {
  // The image may have been created on top of any block.
  check.launch(0);
  const Shape* shape = shapes_.find(copy.image);
  const bool is_known = shape != nullptr && shape->pixel_size != 0;
  check.touch(copy.access, is_known ? shape->region_of(copy).bounds() : Range{copy.memory, 1});
}

std::optional<Region> Images::exact_region(const ImageCopy& copy) {
  const Shape* shape = shapes_.find(copy.image);
  if (shape == nullptr || shape->pixel_size == 0 || shape->is_array) return std::nullopt;
  return shape->region_of(copy);
}

}  // namespace zemem
