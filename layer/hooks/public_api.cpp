#include "hooks/public_api.hpp"

#include "runtime/call_boundary.hpp"
#include "runtime/carving.hpp"
#include "runtime/queries.hpp"

namespace zemem {
namespace {

// The C function of type Function that passes its arguments on to Query.
template <typename Function, auto Query>
void* entry_point() {
  constexpr Function function = [](auto... arguments) {
    return run_hook([&] { return Query(runtime(), arguments...); });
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
  return name == summarise_device_name ? entry_point<SummariseDevice*, summarise_device>() : nullptr;
}

}  // namespace zemem
