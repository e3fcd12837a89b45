// Registers blocks that are carved from larger ones. They are reported by the program through the C API, and
// by the preload for llama.cpp's tensors.
#pragma once

#include "runtime/runtime.hpp"
#include "support/tensor_news.hpp"

namespace zemem {

// zememBlockAlloc and zememBlockFree.
ze_result_t carve_block(Runtime& layer, const void* pointer, std::size_t size, const char* name);
ze_result_t free_carved_block(Runtime& layer, const void* pointer);

void note_tensors(Runtime& layer, const TensorNews& news);

}  // namespace zemem
