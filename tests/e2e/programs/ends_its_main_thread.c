/* A process that ends with its last thread, and not by a call of exit.
 *
 * With arguments, FILE WAY [worker], it leaves text in the buffer of FILE and has an exit handler. WAY says
 * what that handler does with the block: free, leak, twice or slowly. With "worker" the last thread is not
 * main. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "one_block.h"

static struct one_block block;
static const char* way;
static pthread_t main_thread;
static FILE* output;
static void* freed_late;

static void* allocate_large(void) {
  const ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  void* large = NULL;
  zeMemAllocHost(block.context, &desc, 1 << 20, 0, &large);
  return large;
}

static void clean_up(void) {
  if (strcmp(way, "leak") == 0) allocate_large();
  /* A large block goes into the cache, which has a thread of its own. */
  if (strcmp(way, "slowly") == 0) zeMemFree(block.context, allocate_large());
  free_one_block(block);
  if (strcmp(way, "twice") == 0) free_one_block(block);
}

/* It runs after the layer's own handler, and outlasts the first turn of the layer's threads. */
static void take_time(void) {
  if (strcmp(way, "slowly") == 0) usleep(1500 * 1000);
  if (freed_late != NULL) zeMemFree(block.context, freed_late);
  fputs(" and handled", output);
}

static void* outlive_main(void* unused) {
  pthread_join(main_thread, NULL);
  return unused;
}

int main(int count, char** arguments) {
  if (count < 3) {
    free_one_block(allocate_one_block());
    pthread_exit(NULL);
  }
  way = arguments[2];
  output = fopen(arguments[1], "w");
  fputs("buffered", output);
  atexit(take_time);
  block = allocate_one_block();
  if (strcmp(way, "free") == 0) freed_late = allocate_large();
  atexit(clean_up);
  main_thread = pthread_self();
  pthread_t worker;
  if (count > 3) pthread_create(&worker, NULL, outlive_main, NULL);
  pthread_exit(NULL);
}
