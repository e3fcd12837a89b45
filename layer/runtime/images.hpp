// The program's images: the memory that each takes, and how much a copy to or from one touches.
#pragma once

#include "runtime/drivers.hpp"
#include "runtime/handle_table.hpp"
#include "sanitizer/command_check.hpp"

namespace zemem {

namespace next {
inline NextFunction<ze_pfnImageGetMemoryPropertiesExp_t> image_memory;
inline NextFunction<ze_pfnImageDestroy_t> destroy_image;
}  // namespace next

// The memory side of a copy to or from an image.
struct ImageCopy {
  Access access = Access::read;
  Address memory = 0;
  ze_image_handle_t image = nullptr;
  const ze_image_region_t* part = nullptr;  // null for all of it
  Bytes row_pitch = 0;                      // 0 means packed
  Bytes slice_pitch = 0;
};

class Images {
 public:
  explicit Images(Drivers& drivers) : drivers_(drivers) {}

  // `in_driver` sets *image.
  ze_result_t create(ze_context_handle_t context, ze_device_handle_t device, const ze_image_desc_t& desc,
                     ze_image_handle_t* image, DriverCall in_driver);
  ze_result_t destroy(ze_image_handle_t image);
  // Where the image's format is not known, only the first byte is checked.
  void describe_copy(CommandCheck& check, const ImageCopy& copy);
  // Returns nothing for an unknown format or an array of images.
  std::optional<Region> exact_region(const ImageCopy& copy);

 private:
  struct Shape {
    Bytes pixel_size = 0;
    ze_image_region_t whole{};
    bool is_array = false;

    Region region_of(const ImageCopy& copy) const;
  };

  Drivers& drivers_;
  HandleTable<ze_image_handle_t, Shape> shapes_;
};

}  // namespace zemem
