/* A signal handler calls exit(7) while the first allocation registers an exit handler.
 *
 * The C library holds the lock of its list of exit handlers while it calls calloc for more room. So the
 * program fills that list, and its own calloc raises the signal. */
#include <signal.h>

#include "one_block.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
void* __libc_calloc(size_t count, size_t size);

static volatile size_t last_bytes;
static volatile size_t signalling_bytes;

__attribute__((visibility("default"))) void* calloc(size_t count, size_t size) {
  last_bytes = count * size;
  if (last_bytes != 0 && last_bytes == signalling_bytes) {
    signalling_bytes = 0;
    raise(SIGUSR1);
  }
  return __libc_calloc(count, size);
}

static void do_nothing(void) {}

static int register_until_the_list_grows(void) {
  int registered = 0;
  for (last_bytes = 0; last_bytes == 0; ++registered) atexit(do_nothing);
  return registered;
}

static void fill_the_list(void) {
  register_until_the_list_grows();
  for (int room = register_until_the_list_grows() - 1; room > 0; --room) atexit(do_nothing);
}

static void on_signal(int number) {
  (void)number;
  exit(7); /* NOLINT(bugprone-signal-handler) */
}

int main(void) {
  signal(SIGUSR1, on_signal);
  /* The loader and the driver register their own handlers here. */
  if (zeInit(0) != ZE_RESULT_SUCCESS) abort();
  fill_the_list();
  signalling_bytes = last_bytes;
  allocate_one_block();
  return 0;
}
