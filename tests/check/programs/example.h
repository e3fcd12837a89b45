/* What the programs behind the manual's examples share. Every call that an example shows is a macro, so that
 * the innermost frame of its stack is main. */
#ifndef ZEMEM_TESTS_EXAMPLE_H
#define ZEMEM_TESTS_EXAMPLE_H

#include <level_zero/ze_api.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MiB ((size_t)1 << 20)
#define GiB ((size_t)1 << 30)

static ze_driver_handle_t driver;
static ze_device_handle_t devices[2];
static ze_context_handle_t context;

static const ze_context_desc_t context_desc = {ZE_STRUCTURE_TYPE_CONTEXT_DESC};
static const ze_command_queue_desc_t queue_desc = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
static const ze_command_list_desc_t list_desc = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
static const ze_host_mem_alloc_desc_t host_desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
static ze_device_mem_alloc_desc_t device_desc = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};

/* Bytes that are not SPIR-V give a module with the simulator's built-in kernels. */
static const ze_module_desc_t module_desc = {ZE_STRUCTURE_TYPE_MODULE_DESC, NULL, ZE_MODULE_FORMAT_IL_SPIRV,
                                             4, (const uint8_t*)"\x03\x02\x23\x07"};

static void start(void) {
  uint32_t drivers = 1, count = 2;
  if (zeInit(0) || zeDriverGet(&drivers, &driver) || zeDeviceGet(driver, &count, devices) ||
      zeContextCreate(driver, &context_desc, &context)) {
    abort();
  }
}

/* Calls a function whose last argument receives the result, and gives that result. */
#define MAKE(type, function, ...) \
  ({                              \
    type made = NULL;             \
    function(__VA_ARGS__, &made); \
    made;                         \
  })

#define ALLOCATE(size, alignment, device) \
  (char*)MAKE(void*, zeMemAllocDevice, context, &device_desc, size, alignment, devices[device])
#define DEVICE(size) ALLOCATE(size, 0, 0)
#define HOST(size) (char*)MAKE(void*, zeMemAllocHost, context, &host_desc, size, 0)
#define FREE(block) zeMemFree(context, block)
#define COPY(list, to, from, size) zeCommandListAppendMemoryCopy(list, to, from, size, NULL, 0, NULL)
#define LIST() MAKE(ze_command_list_handle_t, zeCommandListCreate, context, devices[0], &list_desc)
#define QUEUE() MAKE(ze_command_queue_handle_t, zeCommandQueueCreate, context, devices[0], &queue_desc)
#define MODULE()                                                      \
  ({                                                                  \
    ze_module_handle_t module = NULL;                                 \
    zeModuleCreate(context, devices[0], &module_desc, &module, NULL); \
    module;                                                           \
  })

#endif
