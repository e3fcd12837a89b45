// The tools API's CommandList table. Its commands name no block, but the layer must know that the list is
// being changed, and which events are signalled.
#include <level_zero/zet_ddi.h>

#include "hooks/command_list.hpp"

namespace zemem {

ZEMEM_HOOK_TABLE_OF(zet, CommandList) {
#define ZEMEM_METRIC_APPEND(Verb)                                     \
  hook_plain_append<"zetCommandListAppendMetric" #Verb, Reach::none>( \
      table, ZEMEM_ENTRY(zet_command_list_dditable_t, pfnAppendMetric##Verb))
  ZEMEM_METRIC_APPEND(StreamerMarker);
  ZEMEM_METRIC_APPEND(QueryBegin);
  ZEMEM_METRIC_APPEND(QueryEnd);
  ZEMEM_METRIC_APPEND(MemoryBarrier);
#undef ZEMEM_METRIC_APPEND
}

}  // namespace zemem
