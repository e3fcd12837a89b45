/* Looks like an interpreter of the version in its first argument, but its thread state is all noise. */
#include <string.h>

#include "one_block.h"

static const char* version;
static unsigned long noise[512];

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
unsigned long _PyRuntime[512];

const char* Py_GetVersion(void) { return version; }

void* PyGILState_GetThisThreadState(void) { return noise; }

int main(int count, char** arguments) {
  version = arguments[count - 1];
  /* Pointers that lead back into the noise, and then in a circle. */
  for (size_t index = 0; index < 512; ++index) noise[index] = (unsigned long)&noise[index % 7 * 8];
  noise[8] = 0x10000;
  allocate_one_block();
  allocate_one_block();
  return 0;
}
