// The wrapper around each of the program's calls into the layer.
#pragma once

#include <exception>
#include <utility>

#include "runtime/runtime.hpp"
#include "support/no_cancellation.hpp"

namespace zemem {

ze_result_t result_of(const std::exception& error);
// Writes the report and aborts, if this call's findings ask for that.
void end_call();

// Runs a hook's body, and lets no exception escape. The thread can be cancelled wherever the driver allows
// that, so use this form only if the body leaves nothing half done around its one driver call.
template <typename Body>
ze_result_t run_cancellable_hook(Body body) {
  ze_result_t result{};
  try {
    result = body();
  } catch (const std::exception& error) {
    result = result_of(error);
  }
  end_call();
  return result;
}

// The same, but a request to cancel the thread stays pending until the body has returned.
template <typename Body>
ze_result_t run_hook(Body body) {
  const NoCancellation no_cancellation;
  return run_cancellable_hook(std::move(body));
}

}  // namespace zemem
