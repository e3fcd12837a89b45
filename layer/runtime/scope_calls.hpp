// The functions of zemem.h for scopes. They also work before Level Zero has started, when `layer` is null.
#pragma once

#include <zemem/zemem.h>

#include "runtime/runtime.hpp"

namespace zemem {

ze_result_t begin_scope(Runtime* layer, zemem_scope_t* scope);
ze_result_t end_scope(Runtime* layer, zemem_scope_t scope);
ze_result_t get_scope_stats(Runtime* layer, zemem_scope_t scope, zemem_scope_stats_t* stats);
ze_result_t get_scope_sites(Runtime* layer, zemem_scope_t scope, zemem_moment_t moment,
                            zemem_pfnSiteVisitor_t visit, void* user_data);

}  // namespace zemem
