// The preload defines two functions of ggml, llama.cpp's tensor library, to see where tensors lie in its
// buffers.
#pragma once

#include "../support/tensor_news.hpp"

namespace zemem::dispatch {

// preload.cpp defines this. It does nothing before a loader has started the layers.
void tell_of_tensors(const TensorNews& news);

}  // namespace zemem::dispatch
