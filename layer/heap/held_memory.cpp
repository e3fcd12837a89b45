#include "heap/held_memory.hpp"

#include <thread>

namespace zemem {

FreePolicy HeldMemory::policy_that_never_waits(ze_context_handle_t context) {
  if (provider_.answer_to(FreePolicy::deferred, context) != ZE_RESULT_SUCCESS) return FreePolicy::plain;
  deferred_at_ = progress().latest();
  return FreePolicy::deferred;
}

bool HeldMemory::wait_for_deferred() {
  const WorkMark mark{deferred_at_.exchange(0), WorkMark::Scope::all};
  if (progress().has_ended(mark)) return false;
  // The work may be waiting for this very thread, and then the allocation has to fail.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  while (!work_.poll(mark) && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return true;
}

}  // namespace zemem
