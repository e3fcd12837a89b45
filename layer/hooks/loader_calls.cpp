// What the dispatcher and the loader call by name, besides the tables' getters.
#include <level_zero/loader/ze_loader.h>

#include "hooks/hook_table.hpp"
#include "hooks/public_api.hpp"
#include "runtime/automatic_pool.hpp"
#include "runtime/carving.hpp"
#include "runtime/process_life.hpp"

namespace zemem {

ZEMEM_EXPORT void zememLayerMayBePassedBy() { note_that_calls_may_pass_by(); }

ZEMEM_EXPORT void zememLayerWindDown() { before_finalisers(); }

ZEMEM_EXPORT void zememLayerFinish(int status) { after_finalisers(status); }

ZEMEM_EXPORT void zememLayerSyclFree(const void* pointer) {
  if (!start_runtime()) return;
  run_hook([&] {
    runtime().drivers.check_sycl_free(address_of(pointer));
    return ZE_RESULT_SUCCESS;
  });
}

ZEMEM_EXPORT void zememLayerTensors(const TensorNews* news) {
  if (!start_runtime()) return;
  run_hook([&] {
    note_tensors(runtime(), *news);
    return ZE_RESULT_SUCCESS;
  });
}

// For the Python package, which must not start Level Zero in order to ask a driver for a function.
ZEMEM_EXPORT void* zememLayerFunction(const char* name) { return public_function(name); }

ZEMEM_EXPORT ze_result_t zelLoaderGetVersion(zel_component_version_t* version) {
  *version = {"zemem", ZE_API_VERSION_CURRENT, {ZEMEM_VERSION_NUMBERS}};
  return ZE_RESULT_SUCCESS;
}

}  // namespace zemem
