/* A layer to put behind zemem, through which a test can hold up or fail a call on its way to the driver. */
#include <level_zero/ze_ddi.h>

#define EXPORT __attribute__((visibility("default")))

/* Called with the function's name before each call. Any result but success is given instead of the driver's.
 */
EXPORT ze_result_t (*zememTestIntercept)(const char* function);

static ze_pfnMemAllocHost_t next_alloc_host;
static ze_pfnMemFree_t next_free;
static ze_pfnContextDestroy_t next_destroy_context;

static ze_result_t intercept(const char* function) {
  return zememTestIntercept != NULL ? zememTestIntercept(function) : ZE_RESULT_SUCCESS;
}

static ze_result_t alloc_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* desc, size_t size,
                              size_t alignment, void** pointer) {
  const ze_result_t result = intercept("zeMemAllocHost");
  return result != ZE_RESULT_SUCCESS ? result : next_alloc_host(context, desc, size, alignment, pointer);
}

static ze_result_t free_memory(ze_context_handle_t context, void* pointer) {
  const ze_result_t result = intercept("zeMemFree");
  return result != ZE_RESULT_SUCCESS ? result : next_free(context, pointer);
}

static ze_result_t destroy_context(ze_context_handle_t context) {
  const ze_result_t result = intercept("zeContextDestroy");
  return result != ZE_RESULT_SUCCESS ? result : next_destroy_context(context);
}

EXPORT ze_result_t zeGetMemProcAddrTable(ze_api_version_t version, ze_mem_dditable_t* table) {
  (void)version;
  intercept("zeGetMemProcAddrTable");
  if (next_free == NULL) {
    next_alloc_host = table->pfnAllocHost;
    next_free = table->pfnFree;
  }
  table->pfnAllocHost = alloc_host;
  table->pfnFree = free_memory;
  return ZE_RESULT_SUCCESS;
}

EXPORT ze_result_t zeGetContextProcAddrTable(ze_api_version_t version, ze_context_dditable_t* table) {
  (void)version;
  if (next_destroy_context == NULL) next_destroy_context = table->pfnDestroy;
  table->pfnDestroy = destroy_context;
  return ZE_RESULT_SUCCESS;
}
