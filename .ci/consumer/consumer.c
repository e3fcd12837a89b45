/* Succeeds only if the installed header's function is there and answers. */
#include <zemem/zemem.h>

int main(void) {
  uint32_t one = 1;
  ze_driver_handle_t driver = NULL;
  zemem_pfnGetStats_t get_stats = NULL;
  zemem_stats_t stats = {.size = sizeof stats};
  return zeInit(0) != ZE_RESULT_SUCCESS || zeDriverGet(&one, &driver) != ZE_RESULT_SUCCESS ||
         zeDriverGetExtensionFunctionAddress(driver, "zememGetStats", (void**)&get_stats) !=
             ZE_RESULT_SUCCESS ||
         get_stats(NULL, &stats) != ZE_RESULT_SUCCESS || stats.size != sizeof stats;
}
