/* A library that holds a block from its constructor to its finaliser. */
#include "one_block.h"

static struct one_block block;

__attribute__((constructor)) static void start(void) { block = allocate_one_block(); }
__attribute__((destructor)) static void finish(void) {
  free_one_block(block);
  if (getenv("FREE_TWICE") != NULL) free_one_block(block);
}

__attribute__((visibility("default"))) int library_has_a_block(void) { return block.memory != NULL; }
