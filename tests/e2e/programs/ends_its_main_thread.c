/* A process that ends with its last thread, and not by a call of exit. */
#include <pthread.h>

#include "one_block.h"

int main(void) {
  free_one_block(allocate_one_block());
  pthread_exit(NULL);
}
