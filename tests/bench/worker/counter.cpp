// Counts device memory alone, from one thread: that is all that the memory rows use.
#include "worker/counter.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

extern "C" {
ZE_DLLEXPORT zemem::bench::DriverCounts zememBenchCounts;
}

namespace zemem::bench {
namespace {

constexpr Bytes device_page = 64 * KiB;

ze_pfnMemAllocDevice_t next_allocate = nullptr;
ze_pfnMemFree_t next_free = nullptr;
ze_pfnMemFreeExt_t next_free_with_policy = nullptr;
// Never destroyed, as frees may come after static destructors.
std::unordered_map<void*, Bytes>& sizes = *new std::unordered_map<void*, Bytes>;

ze_result_t counting_allocate(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* description,
                              std::size_t size, std::size_t alignment, ze_device_handle_t device,
                              void** memory) {
  const ze_result_t result = next_allocate(context, description, size, alignment, device, memory);
  if (result != ZE_RESULT_SUCCESS) return result;
  zememBenchCounts.held += sizes[*memory] = round_up(size, device_page);
  zememBenchCounts.peak_held = std::max(zememBenchCounts.peak_held, zememBenchCounts.held);
  zememBenchCounts.allocations = sizes.size();
  return result;
}

ze_result_t count_free(void* memory, ze_result_t result) {
  if (result != ZE_RESULT_SUCCESS) return result;
  if (const auto entry = sizes.extract(memory)) zememBenchCounts.held -= entry.mapped();
  zememBenchCounts.allocations = sizes.size();
  return result;
}

ze_result_t counting_free(ze_context_handle_t context, void* memory) {
  return count_free(memory, next_free(context, memory));
}

// Under running kernels, zemem gives memory back with the deferred policy.
ze_result_t counting_free_with_policy(ze_context_handle_t context,
                                      const ze_memory_free_ext_desc_t* description, void* memory) {
  return count_free(memory, next_free_with_policy(context, description, memory));
}

}  // namespace
}  // namespace zemem::bench

ze_result_t zeGetMemProcAddrTable(ze_api_version_t version, ze_mem_dditable_t* table) {
  using namespace zemem::bench;
  if (table->pfnAllocDevice == counting_allocate) return ZE_RESULT_SUCCESS;
  next_allocate = table->pfnAllocDevice;
  next_free = table->pfnFree;
  table->pfnAllocDevice = zememBenchCounts.allocate = counting_allocate;
  table->pfnFree = zememBenchCounts.free = counting_free;
  if (version >= ZE_API_VERSION_1_3 && table->pfnFreeExt != nullptr)
    next_free_with_policy = std::exchange(table->pfnFreeExt, counting_free_with_policy);
  return ZE_RESULT_SUCCESS;
}
