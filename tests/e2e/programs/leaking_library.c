/* A library that allocates when it is opened, and never frees. */
#include "one_block.h"

__attribute__((constructor)) static void leak(void) { allocate_one_block(); }
