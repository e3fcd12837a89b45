/* Its finaliser stops a worker, which frees its block on the way out, as thread pools do. */
#include <pthread.h>
#include <semaphore.h>

#include "one_block.h"

static struct one_block block;
static pthread_t worker;
static sem_t stop;

static void* work(void* unused) {
  while (sem_wait(&stop) != 0) {
  }
  free_one_block(block);
  return unused;
}

__attribute__((constructor)) static void start(void) {
  block = allocate_one_block();
  sem_init(&stop, 0, 0);
  pthread_create(&worker, NULL, work, NULL);
}

__attribute__((destructor)) static void finish(void) {
  sem_post(&stop);
  pthread_join(worker, NULL);
}
