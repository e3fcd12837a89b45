// How the layer hears of blocks that are carved from larger ones: from the program, and from the preload for
// llama.cpp's tensors.
#pragma once

#include "runtime/runtime.hpp"
#include "support/tensor_news.hpp"

namespace zemem {

// zememBlockAlloc and zememBlockFree.
ze_result_t carve_block(Runtime& layer, const void* pointer, std::size_t size, const char* name);
ze_result_t free_carved_block(Runtime& layer, const void* pointer);

void note_tensors(Runtime& layer, const TensorNews& news);

}  // namespace zemem
