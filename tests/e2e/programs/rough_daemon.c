/* rough_daemon FROM TO: copies ten bytes, and ends with status 7. Meanwhile it loses the reader of its
 * stderr, limits the size of its files, closes its descriptors while threads allocate, cancels those threads,
 * and exits from a worker while main allocates. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "one_block.h"

static ze_context_handle_t context;
static atomic_int rounds;
static atomic_bool must_stop;
static atomic_bool has_stopped;

static void* allocate(size_t size) {
  const ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  void* block = NULL;
  return zeMemAllocHost(context, &desc, size, 0, &block) == ZE_RESULT_SUCCESS ? block : NULL;
}

static void* churn(void* unused) {
  for (size_t size = 1; !must_stop; size = size * 7 % 200003, ++rounds) {
    void* own = calloc(1, size % 9000 + 1);
    void* block = allocate(size);
    if (block != NULL) zeMemFree(context, block);
    if (size % 16 == 0) allocate((size_t)5 << 30); /* refused, with a finding */
    free(own);
    pthread_testcancel();
  }
  return unused;
}

static void wait_for_rounds(void) {
  for (const int goal = rounds + 50; rounds < goal;) usleep(100);
}

/* It runs after the layer's own exit handler. A thread that went on into the loader's finaliser could crash,
 * with or without the layer. */
static void stop_main(void) {
  must_stop = 1;
  while (!has_stopped) usleep(100);
}

static void* exit_soon(void* unused) {
  wait_for_rounds();
  exit(7);
  return unused;
}

int main(int count, char** arguments) {
  if (count != 3) return 1;
  if (zeInit(0) != ZE_RESULT_SUCCESS) return 1;
  atexit(stop_main);
  context = allocate_one_block().context;
  allocate(1 << 20); /* a leak whose stack has to be named at exit */

  int ends[2];
  signal(SIGPIPE, SIG_DFL);
  if (pipe(ends) != 0 || dup2(ends[1], STDERR_FILENO) < 0 || close(ends[0]) != 0) return 2;
  const struct rlimit size_limit = {8192, 8192};
  if (setrlimit(RLIMIT_FSIZE, &size_limit) != 0) return 3;

  pthread_t threads[2];
  pthread_create(&threads[0], NULL, churn, NULL);
  wait_for_rounds();
  if (close_range(3, ~0U, 0) != 0) return 4;
  const int from = open(arguments[1], O_RDONLY);
  pthread_create(&threads[1], NULL, churn, NULL);
  wait_for_rounds();
  close(STDERR_FILENO);
  const int to = creat(arguments[2], 0600);
  if (from != 3 || to != STDERR_FILENO) return 5;

  for (char byte = 0; read(from, &byte, 1) == 1; usleep(200)) {
    if (write(to, &byte, 1) != 1) return 6;
  }
  for (int index = 0; index < 2; ++index) {
    pthread_cancel(threads[index]);
    pthread_join(threads[index], NULL);
  }
  pthread_create(&threads[0], NULL, exit_soon, NULL);
  churn(NULL);
  has_stopped = 1;
  pause();
}
