// A layer that loses the third copy, as faulty memory would. Each sample's first copy only tries the queue.
#include <level_zero/ze_ddi.h>

namespace {

ze_pfnCommandListAppendMemoryCopy_t next_copy = nullptr;
int copies = 0;

ze_result_t lossy_copy(ze_command_list_handle_t list, void* to, const void* from, size_t size,
                       ze_event_handle_t signal, uint32_t wait_count, ze_event_handle_t* waits) {
  return ++copies == 3 ? ZE_RESULT_SUCCESS : next_copy(list, to, from, size, signal, wait_count, waits);
}

}  // namespace

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t /*version*/, ze_command_list_dditable_t* table) {
  if (table->pfnAppendMemoryCopy != lossy_copy) next_copy = table->pfnAppendMemoryCopy;
  table->pfnAppendMemoryCopy = lossy_copy;
  return ZE_RESULT_SUCCESS;
}
