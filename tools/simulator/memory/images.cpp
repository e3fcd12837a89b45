// Images of plain pixels, and copies between them and memory.
#include <algorithm>

#include "simulator/intel_builds.hpp"
#include "simulator/refusals.hpp"
#include "simulator/tables.hpp"
#include "simulator/work/queues.hpp"

namespace zemem::sim {
namespace {

struct Image {
  Device* root;
  Bytes pixel_size;
  ze_image_region_t whole;
  std::shared_ptr<std::vector<std::byte>> pixels;  // empty for an image over the program's memory
  const void* first_pixel = pixels->data();

  Bytes charged_size() const { return round_up(pixels->size(), device_page_size); }
};

ze_result_t create_image(ze_context_handle_t /*context*/, ze_device_handle_t device,
                         const ze_image_desc_t* desc, ze_image_handle_t* handle) {
  // By ze_image_format_layout_t, up to the first media format.
  constexpr std::array<Bytes, 14> pixel_sizes{1, 2, 4, 2, 4, 4, 8, 8, 16, 4, 4, 2, 2, 2};
  if (desc->format.layout >= pixel_sizes.size()) return ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT;
  constexpr std::uint32_t longest_side = 16384;
  if (desc->width == 0 || desc->width > longest_side || std::max(desc->height, desc->depth) > longest_side) {
    return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  }
  const Bytes pixel_size = pixel_sizes[desc->format.layout];
  const ze_image_region_t whole{0,
                                0,
                                0,
                                static_cast<std::uint32_t>(desc->width),
                                std::max(desc->height, 1U),
                                std::max(desc->depth, 1U)};
  const Bytes size = pixel_size * whole.width * whole.height * whole.depth;
  Device* root = object<Device>(device).root;
  if (const auto* pitched = find_in_chain<newer::PitchedImageDesc>(desc->pNext, newer::pitched_image_type)) {
    return hand_out(handle, new Image{root, pixel_size, whole, std::make_shared<std::vector<std::byte>>(),
                                      pointer_to(address_used(BaseUse::pitched_image, pitched->memory))});
  }
  if (size > state().config.total) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  auto image =
      std::make_unique<Image>(Image{root, pixel_size, whole, std::make_shared<std::vector<std::byte>>(size)});
  if (!state().heap.charge(root, image->charged_size())) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  return hand_out(handle, image.release());
}

ze_result_t destroy_image(ze_image_handle_t handle) {
  state().heap.refund(object<Image>(handle).root, object<Image>(handle).charged_size());
  return destroy<Image>(handle);
}

ze_result_t get_image_memory(ze_image_handle_t handle, ze_image_memory_properties_exp_t* memory) {
  if (!state().config.tells_sizes) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  const Image& image = object<Image>(handle);
  memory->size = image.charged_size();
  memory->rowPitch = image.pixel_size * image.whole.width;
  memory->slicePitch = memory->rowPitch * image.whole.height;
  return ZE_RESULT_SUCCESS;
}

ze_result_t create_sampler(ze_context_handle_t /*context*/, ze_device_handle_t /*device*/,
                           const ze_sampler_desc_t* /*desc*/, ze_sampler_handle_t* /*sampler*/) {
  explain_refusal(Lack::images, "zeSamplerCreate");
  return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

// The offset is how a kernel reaches a bindless image.
ze_result_t get_bindless_offset(ze_image_handle_t /*image*/, std::uint64_t* /*offset*/) {
  explain_refusal(Lack::images, "zeImageGetDeviceOffsetExp");
  return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

enum class Direction { to_image, to_memory };

// Pitches of 0 mean that the rows in memory are packed.
ze_result_t append_image_copy(ze_command_list_handle_t list, Direction direction, ze_image_handle_t handle,
                              const ze_image_region_t* region, Rows memory, Events events) {
  const Image& image = object<Image>(handle);
  const ze_image_region_t box = region != nullptr ? *region : image.whole;
  if (Bytes{box.originX} + box.width > image.whole.width ||
      Bytes{box.originY} + box.height > image.whole.height ||
      Bytes{box.originZ} + box.depth > image.whole.depth) {
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  if (object<List>(list).ordinal == copy_only_ordinal)
    memory.first = address_used(BaseUse::copy_engine_image, pointer_to(memory.first));
  const Bytes width = box.width * image.pixel_size;
  if (memory.pitch == 0) memory.pitch = width;
  if (memory.slice_pitch == 0) memory.slice_pitch = memory.pitch * box.height;
  const Bytes pitch = image.whole.width * image.pixel_size;
  Copy copy{rows_at(image.first_pixel, box.originX * image.pixel_size, box.originY, box.originZ, pitch,
                    pitch * image.whole.height),
            memory,
            width,
            box.height,
            box.depth,
            image.pixels};
  if (direction == Direction::to_memory) std::swap(copy.to, copy.from);
  return object<List>(list).append({copy}, events);
}

ze_result_t to_pitched_memory(ze_command_list_handle_t list, void* to, ze_image_handle_t image,
                              const ze_image_region_t* region, std::uint32_t pitch, std::uint32_t slice_pitch,
                              ze_event_handle_t signal, std::uint32_t count, ze_event_handle_t* waits) {
  return append_image_copy(list, Direction::to_memory, image, region, {address_of(to), pitch, slice_pitch},
                           {signal, count, waits});
}

ze_result_t from_pitched_memory(ze_command_list_handle_t list, ze_image_handle_t image, const void* from,
                                const ze_image_region_t* region, std::uint32_t pitch,
                                std::uint32_t slice_pitch, ze_event_handle_t signal, std::uint32_t count,
                                ze_event_handle_t* waits) {
  return append_image_copy(list, Direction::to_image, image, region, {address_of(from), pitch, slice_pitch},
                           {signal, count, waits});
}

ze_result_t to_packed_memory(ze_command_list_handle_t list, void* to, ze_image_handle_t image,
                             const ze_image_region_t* region, ze_event_handle_t signal, std::uint32_t count,
                             ze_event_handle_t* waits) {
  return to_pitched_memory(list, to, image, region, 0, 0, signal, count, waits);
}

ze_result_t from_packed_memory(ze_command_list_handle_t list, ze_image_handle_t image, const void* from,
                               const ze_image_region_t* region, ze_event_handle_t signal, std::uint32_t count,
                               ze_event_handle_t* waits) {
  return from_pitched_memory(list, image, from, region, 0, 0, signal, count, waits);
}

}  // namespace

void fill_image(Table table) {
  table.as<ze_image_dditable_t>().pfnCreate = entry<create_image>;
  table.as<ze_image_dditable_t>().pfnDestroy = entry<destroy_image>;
}

void fill_image_exp(Table table) {
  table.as<ze_image_exp_dditable_t>().pfnGetMemoryPropertiesExp = entry<get_image_memory>;
  table.put(newer_entry::zeImageGetDeviceOffsetExp, entry<get_bindless_offset>);
}

void fill_sampler(Table table) { table.as<ze_sampler_dditable_t>().pfnCreate = entry<create_sampler>; }

void fill_image_copies(Table table) {
  auto& list = table.as<ze_command_list_dditable_t>();
  list.pfnAppendImageCopyToMemory = entry<to_packed_memory>;
  list.pfnAppendImageCopyFromMemory = entry<from_packed_memory>;
  list.pfnAppendImageCopyToMemoryExt = entry<to_pitched_memory>;
  list.pfnAppendImageCopyFromMemoryExt = entry<from_pitched_memory>;
}

}  // namespace zemem::sim
