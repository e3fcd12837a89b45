/* Runs a test's function as its finaliser. If it is opened after the loader, that comes after the loader's.
 */
#include <stddef.h>

__attribute__((visibility("default"))) void (*zememTestFinaliser)(void);

__attribute__((destructor)) static void finish(void) {
  if (zememTestFinaliser != NULL) zememTestFinaliser();
}
