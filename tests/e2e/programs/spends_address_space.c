/* Maps nearly all that `ulimit -v` allows. With "pools" it then creates event pools until one fails, and with
 * "faults" it frees a block twice and leaks another. */
#include <string.h>
#include <sys/mman.h>

#include "one_block.h"

static void spend_address_space(void) {
  for (size_t size = (size_t)1 << 30; size >= 1 << 18; size /= 2) {
    while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
    }
  }
}

static void create_pools(struct one_block block) {
  const ze_event_pool_desc_t desc = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL, ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                     1 << 16};
  ze_event_pool_handle_t pool;
  while (zeEventPoolCreate(block.context, &desc, 1, &block.device, &pool) == ZE_RESULT_SUCCESS) {
  }
}

int main(int count, char** arguments) {
  const struct one_block block = allocate_one_block();
  const int has_faults = count > 1 && strcmp(arguments[1], "faults") == 0;
  const ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  void* leaked = NULL;
  if (has_faults) zeMemAllocHost(block.context, &desc, 1 << 20, 0, &leaked);
  free_one_block(block);
  spend_address_space();
  has_faults ? free_one_block(block) : create_pools(block);
  return 0;
}
