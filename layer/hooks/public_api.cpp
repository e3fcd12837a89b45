#include "hooks/public_api.hpp"

#include "runtime/call_boundary.hpp"
#include "runtime/carving.hpp"
#include "runtime/queries.hpp"
#include "runtime/scope_calls.hpp"
#include "runtime/test_calls.hpp"

namespace zemem {
namespace {

// The C function of type Function that passes its arguments on to Query.
template <typename Function, auto Query>
void* entry_point() {
  constexpr Function function = [](auto... arguments) {
    Runtime* layer = started_runtime();
    if (layer == nullptr) return ZE_RESULT_ERROR_UNINITIALIZED;
    return run_hook([&] { return Query(*layer, arguments...); });
  };
  return reinterpret_cast<void*>(function);
}

// The same for a Query that also works before Level Zero has started the layer.
template <typename Function, auto Query>
void* early_entry_point() {
  constexpr Function function = [](auto... arguments) {
    if (Runtime* layer = started_runtime()) return run_hook([&] { return Query(layer, arguments...); });
    ze_result_t result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    best_effort([&] { result = Query(nullptr, arguments...); });
    return result;
  };
  return reinterpret_cast<void*>(function);
}

}  // namespace

void* public_function(std::string_view name) {
  if (name == "zememGetStats") return entry_point<zemem_pfnGetStats_t, get_stats>();
  if (name == "zememWouldFit") return entry_point<zemem_pfnWouldFit_t, would_fit>();
  if (name == "zememTrim") return entry_point<zemem_pfnTrim_t, trim_idle_memory>();
  if (name == "zememWriteReport") return entry_point<zemem_pfnWriteReport_t, write_report>();
  if (name == "zememBlockAlloc") return entry_point<zemem_pfnBlockAlloc_t, carve_block>();
  if (name == "zememBlockFree") return entry_point<zemem_pfnBlockFree_t, free_carved_block>();
  if (name == "zememScopeBegin") return early_entry_point<zemem_pfnScopeBegin_t, begin_scope>();
  if (name == "zememScopeEnd") return early_entry_point<zemem_pfnScopeEnd_t, end_scope>();
  if (name == "zememScopeGetStats") return early_entry_point<zemem_pfnScopeGetStats_t, get_scope_stats>();
  if (name == "zememScopeGetSites") return early_entry_point<zemem_pfnScopeGetSites_t, get_scope_sites>();
  if (name == "zememTestBegin") return early_entry_point<BeginTest*, begin_test>();
  if (name == "zememTestAwaitWork") return early_entry_point<AwaitTestsWork*, await_tests_work>();
  if (name == "zememTestTakeErrors") return early_entry_point<TakeTestErrors*, take_test_errors>();
  if (name == "zememParseSize") return early_entry_point<ReadSize*, read_size>();
  return name == summarise_device_name ? entry_point<SummariseDevice*, summarise_device>() : nullptr;
}

}  // namespace zemem
