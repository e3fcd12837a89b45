// leak: forgets one of its two buffers. Level Zero says nothing; the layer names the line.
#include <cstdio>

#include "common/gpu.hpp"

using zemem::samples::Gpu;
using zemem::samples::require;

static void train_one_step(const Gpu& gpu) {
  const ze_device_mem_alloc_desc_t plain{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  void* weights = nullptr;
  void* gradients = nullptr;
  require(zeMemAllocDevice(gpu.context, &plain, 4 * zemem::MiB, 0, gpu.device, &weights), "allocating");
  require(zeMemAllocDevice(gpu.context, &plain, 3 * zemem::MiB, 0, gpu.device, &gradients), "allocating");
  require(zeMemFree(gpu.context, weights), "freeing");
}

int main() {
  try {
    train_one_step(Gpu());
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "leak: %s\n", error.what());
    return 1;
  }
}
