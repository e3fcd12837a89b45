// The program's images, as far as is needed to tell how much memory a copy to or from one touches.
#pragma once

#include "runtime/handle_table.hpp"
#include "sanitizer/command_check.hpp"

namespace zemem {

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
  ze_result_t create(const ze_image_desc_t* desc, ze_image_handle_t* image, DriverCall in_driver);
  ze_result_t destroy(ze_image_handle_t image, DriverCall in_driver);
  // Where the image's format is not known, only the first byte is checked.
  void describe_copy(CommandCheck& check, const ImageCopy& copy);

 private:
  struct Shape {
    Bytes pixel_size = 0;
    ze_image_region_t whole{};
  };

  HandleTable<ze_image_handle_t, Shape> shapes_;
};

}  // namespace zemem
