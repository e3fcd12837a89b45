/* A library that allocates for its caller, as an extension module does for Python. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "one_block.h"

static ze_context_handle_t context;
static ze_device_handle_t device;

static atomic_int running_loops;
static atomic_bool is_exiting;

/* This runs after Python has shut down. A call of Level Zero after the loader's end crashes, also without
 * zemem. */
static void end_loops(void) {
  is_exiting = 1;
  while (running_loops != 0) sched_yield();
}

void start(void) {
  const struct one_block first = allocate_one_block();
  context = first.context;
  device = first.device;
  zeMemFree(context, first.memory);
  atexit(end_loops);
}

void* allocate(size_t size) {
  const ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  void* block = NULL;
  zeMemAllocHost(context, &desc, size, 0, &block);
  return block;
}

/* Gives 0 if it fails. */
int allocate_on_device(size_t size) {
  const ze_device_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  void* block = NULL;
  return zeMemAllocDevice(context, &desc, size, 0, device, &block) == ZE_RESULT_SUCCESS;
}

void allocate_and_free(size_t size, size_t times) {
  ++running_loops;
  while (times-- > 0 && !is_exiting) zeMemFree(context, allocate(size));
  --running_loops;
}

void call_back(void (*function)(void)) { function(); }

static void* run_loop(void* size_and_times) {
  const size_t* numbers = size_and_times;
  allocate_and_free(numbers[0], numbers[1]);
  return NULL;
}

void allocate_and_free_on_a_thread(size_t size, size_t times) {
  size_t numbers[] = {size, times};
  pthread_t thread;
  pthread_create(&thread, NULL, run_loop, numbers);
  pthread_join(thread, NULL);
}
