// What the preload tells the layer of llama.cpp's tensors. The preload includes this too, so it needs only
// the C library.
#pragma once

#include <cstddef>

namespace zemem {

// Either a tensor is placed in the buffer, or the buffer is freed with all its tensors.
struct TensorNews {
  const void* buffer = nullptr;
  bool is_buffer_freed = false;
  const char* buffer_name = nullptr;
  const char* name = nullptr;
  const void* address = nullptr;
  std::size_t size = 0;  // with the padding that the buffer gives the tensor
};

}  // namespace zemem
