// Makes the kinds of memory that do not come from zeMemAlloc*.
#pragma once

#include "support/e2e.hpp"

namespace zemem::test {

inline constexpr ze_result_t out_of_memory = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
using Physical = ze_physical_mem_handle_t;

inline ze_result_t create_physical(const Gpu& gpu, Bytes size, std::vector<Physical>& pieces,
                                   std::uint32_t flags = 0) {
  ze_physical_mem_desc_t desc{ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, nullptr, flags, size};
  Physical piece = nullptr;
  const ze_result_t result = zePhysicalMemCreate(gpu.context, gpu.device, &desc, &piece);
  if (result == ZE_RESULT_SUCCESS) pieces.push_back(piece);
  return result;
}

inline void destroy_all(const Gpu& gpu, const std::vector<Physical>& pieces) {
  for (Physical piece : pieces) EXPECT_OK(zePhysicalMemDestroy(gpu.context, piece));
}

// Of one float for each pixel.
inline ze_result_t create_image(const Gpu& gpu, std::uint32_t side, ze_image_handle_t* image) {
  const ze_image_desc_t desc{.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC,
                             .type = ZE_IMAGE_TYPE_2D,
                             .format = {ZE_IMAGE_FORMAT_LAYOUT_32, ZE_IMAGE_FORMAT_TYPE_FLOAT},
                             .width = side,
                             .height = side,
                             .depth = 1};
  return zeImageCreate(gpu.context, gpu.device, &desc, image);
}

inline ze_result_t ask_for(const Gpu& gpu, Bytes size) {
  void* block = nullptr;
  const ze_result_t result = gpu.try_allocate(Kind::device, size, &block);
  if (result == ZE_RESULT_SUCCESS) gpu.free(block);
  return result;
}

}  // namespace zemem::test
