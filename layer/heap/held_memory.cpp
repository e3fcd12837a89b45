#include "heap/held_memory.hpp"

#include <thread>

namespace zemem {

FreePolicy HeldMemory::policy_that_never_waits(ze_context_handle_t context, WorkMark work) {
  if (provider_.answer_to(FreePolicy::deferred, context) != ZE_RESULT_SUCCESS) return FreePolicy::plain;
  (work.is_named() ? deferred_for_all_ : deferred_for_kernels_) = progress().latest();
  return FreePolicy::deferred;
}

bool HeldMemory::wait_for_deferred() {
  const WorkMark kernels{deferred_for_kernels_.exchange(0)};
  const WorkMark all{deferred_for_all_.exchange(0), WorkMark::Scope::all};
  if (progress().has_ended(kernels) && progress().has_ended(all)) return false;
  // The work may be waiting for this very thread, and then the allocation has to fail.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  while (!(work_.poll(kernels) && work_.poll(all)) && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return true;
}

}  // namespace zemem
