/* Opens the loader, uses it and closes it, three times. */
#include <dlfcn.h>

static void* loader;
#define ZE_CALL(function) ((__typeof__(&(function)))dlsym(loader, #function))

#include "one_block.h"

int main(void) {
  for (int round = 0; round < 3; ++round) {
    loader = dlopen("libze_loader.so.1", RTLD_NOW | RTLD_LOCAL);
    if (loader == NULL) return 1;
    const struct one_block block = allocate_one_block();
    free_one_block(block);
    if (ZE_CALL(zeContextDestroy)(block.context) || dlclose(loader)) return 1;
  }
  return 0;
}
