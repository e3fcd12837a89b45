/* The least that a Level Zero program does: it makes a context and one small device block. */
#ifndef ZEMEM_TESTS_ONE_BLOCK_H
#define ZEMEM_TESTS_ONE_BLOCK_H

#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>

/* A program that opens the loader itself defines this first. */
#ifndef ZE_CALL
#define ZE_CALL(function) function
#endif

struct one_block {
  ze_context_handle_t context;
  ze_device_handle_t device;
  void* memory;
};

static inline struct one_block allocate_one_block(void) {
  uint32_t count = 1;
  ze_driver_handle_t driver;
  const ze_context_desc_t context_desc = {ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  const ze_device_mem_alloc_desc_t memory_desc = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  struct one_block block;
  if (ZE_CALL(zeInit)(0) || ZE_CALL(zeDriverGet)(&count, &driver) ||
      ZE_CALL(zeDeviceGet)(driver, &count, &block.device) ||
      ZE_CALL(zeContextCreate)(driver, &context_desc, &block.context) ||
      ZE_CALL(zeMemAllocDevice)(block.context, &memory_desc, 256, 0, block.device, &block.memory)) {
    abort();
  }
  return block;
}

static inline void free_one_block(struct one_block block) {
  printf("free gave %#x\n", ZE_CALL(zeMemFree)(block.context, block.memory));
}

#endif
