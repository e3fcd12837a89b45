// Threads that write blocks which others have freed. Only the allocator orders those writes.
#include <array>
#include <cstring>
#include <thread>

#include "one_block.h"

int main() {
  const one_block first = allocate_one_block();
  const auto work = [&] {
    const ze_host_mem_alloc_desc_t desc{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    for (std::size_t round = 0; round < 20; ++round) {
      std::array<void*, 500> blocks{};
      for (void*& block : blocks) {
        const std::size_t size = 100 + round % 3 * 4000;
        if (zeMemAllocHost(first.context, &desc, size, 0, &block) != ZE_RESULT_SUCCESS) std::abort();
        std::memset(block, 1, size);
      }
      for (void* block : blocks) zeMemFree(first.context, block);
    }
  };
  { const std::array threads{std::jthread(work), std::jthread(work), std::jthread(work)}; }
  std::jthread(work).join();
  free_one_block(first);
}
