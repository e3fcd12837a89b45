/* Frees a pooled block at the moment when the loader has written the driver's entries into its table, and has
 * not yet called zemem. A layer behind zemem shows that moment. The arguments are that layer's path, and what
 * fills the table again: zesInit, zeInitDrivers, or "stub" for a table of the program's own, which is filled
 * through dlsym as a static loader's is. */
#include <dlfcn.h>
#include <level_zero/ze_ddi.h>
#include <stdio.h>
#include <string.h>

#ifndef OPEN_MODE
#define OPEN_MODE RTLD_LOCAL
#endif

static void* loader;
#define ZE_CALL(function) ((__typeof__(&(function)))dlsym(loader, #function))

#include "one_block.h"

static struct one_block freed_late;
static int is_stub;
/* A newer loader has a longer table than these headers. */
static union {
  ze_mem_dditable_t entries;
  void* room[64];
} own_table;

static ze_result_t free_during_refill(const char* function) {
  if (strcmp(function, "zeGetMemProcAddrTable") != 0 || freed_late.memory == NULL) return ZE_RESULT_SUCCESS;
  printf("free: %#x\n",
         (is_stub ? own_table.entries.pfnFree : ZE_CALL(zeMemFree))(freed_late.context, freed_late.memory));
  freed_late.memory = NULL;
  return ZE_RESULT_SUCCESS;
}

/* With the highest version that the loader takes. */
static ze_result_t fill_own_table(void) {
  ze_result_t result = ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
  for (int minor = 99; minor >= 0 && result == ZE_RESULT_ERROR_UNSUPPORTED_VERSION; --minor)
    result = ZE_CALL(zeGetMemProcAddrTable)(ZE_MAKE_VERSION(1, minor), &own_table.entries);
  return result;
}

static ze_result_t fill_tables(const char* how) {
  struct {
    uint32_t stype;
    const void* next;
    uint32_t flags;
  } gpus = {0x20021, NULL, 1};
  uint32_t count = 0;
  if (is_stub) return fill_own_table();
  if (strcmp(how, "zesInit") == 0) return ((ze_result_t(*)(uint32_t))dlsym(loader, how))(0);
  return ((ze_result_t(*)(uint32_t*, void*, void*))dlsym(loader, how))(&count, NULL, &gpus);
}

int main(int count, char** arguments) {
  loader = dlopen("libze_loader.so.1", RTLD_LAZY | OPEN_MODE);
  if (count != 3 || loader == NULL) return 1;
  is_stub = strcmp(arguments[2], "stub") == 0;
  const struct one_block kept = allocate_one_block();
  if (is_stub && fill_tables(arguments[2])) return 1;
  const ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, NULL, 0};
  void* neighbour = NULL;
  freed_late.context = kept.context;
  if (ZE_CALL(zeMemAllocHost)(kept.context, &desc, 64, 0, &neighbour)) return 1;
  if (ZE_CALL(zeMemAllocHost)(kept.context, &desc, 64, 0, &freed_late.memory)) return 1;
  strcpy(neighbour, "intact");

  void* layer = dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD);
  *(ze_result_t(**)(const char*))dlsym(layer, "zememTestIntercept") = free_during_refill;
  if (fill_tables(arguments[2])) return 1;
  printf("neighbour: %s\n", (const char*)neighbour);
  free_one_block(kept);
  return ZE_CALL(zeMemFree)(kept.context, neighbour) || ZE_CALL(zeContextDestroy)(kept.context);
}
