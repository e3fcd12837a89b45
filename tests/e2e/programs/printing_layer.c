/* Somebody else's layer. It has one getter, and prints the size of each device allocation that it sees. */
#include <level_zero/ze_ddi.h>
#include <stdio.h>

static ze_pfnMemAllocDevice_t next;

static ze_result_t allocate(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* desc, size_t size,
                            size_t alignment, ze_device_handle_t device, void** pointer) {
  printf("saw %zu\n", size);
  return next(context, desc, size, alignment, device, pointer);
}

__attribute__((visibility("default"))) ze_result_t zeGetMemProcAddrTable(ze_api_version_t version,
                                                                         ze_mem_dditable_t* table) {
  (void)version;
  if (table->pfnAllocDevice != allocate) next = table->pfnAllocDevice;
  table->pfnAllocDevice = allocate;
  return ZE_RESULT_SUCCESS;
}
