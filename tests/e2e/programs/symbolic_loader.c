/* Stands in for a loader that was linked with -Bsymbolic-functions, and so calls its own getter directly. It
 * fills its table as the real one does, and prints whether another thread could have met the driver's free
 * there. With INLINE_GETTER there is no call left that could be changed. */
#include <dlfcn.h>
#include <level_zero/loader/ze_loader.h>
#include <level_zero/ze_ddi.h>
#include <stdio.h>

#ifdef INLINE_GETTER
#define GETTER fill_table
#else
#define GETTER zeGetMemProcAddrTable
#endif

static void* slot;
static ze_mem_dditable_t live_table;

static ze_result_t drivers_free(ze_context_handle_t context, void* memory) {
  (void)context;
  (void)memory;
  return ZE_RESULT_SUCCESS;
}

static inline __attribute__((always_inline)) ze_result_t fill_table(ze_api_version_t version,
                                                                    ze_mem_dditable_t* table) {
  table->pfnFree = drivers_free;
  puts(live_table.pfnFree == drivers_free ? "exposed" : "hidden");
  return ((ze_pfnGetMemProcAddrTable_t)dlsym(slot, "zeGetMemProcAddrTable"))(version, table);
}

__attribute__((visibility("default"), noinline)) ze_result_t zeGetMemProcAddrTable(ze_api_version_t version,
                                                                                   ze_mem_dditable_t* table) {
  return fill_table(version, table);
}

/* The program around this library has no code of its own. */
__attribute__((visibility("default"))) int main(void) {
  slot = dlopen("libze_validation_layer.so.1", RTLD_LAZY);
  zel_component_version_t version;
  if (slot == NULL ||
      ((ze_result_t(*)(zel_component_version_t*))dlsym(slot, "zelLoaderGetVersion"))(&version))
    return 1;
  return GETTER(ZE_API_VERSION_1_0, &live_table) || live_table.pfnFree == NULL ||
         live_table.pfnFree == drivers_free;
}
