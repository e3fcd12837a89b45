// What surrounds each of the program's calls into the layer.
#pragma once

#include <exception>

#include "runtime/exit_gate.hpp"
#include "runtime/runtime.hpp"

namespace zemem {

ze_result_t result_of(const std::exception& error);
// Writes the report and aborts, if this call's findings ask for that.
void end_call();

// Runs a hook's body. No exception leaves it. The thread can be cancelled wherever the driver allows that, so
// this is only for a body that leaves nothing half done around its one call of the driver.
template <typename Body>
ze_result_t run_cancellable_hook(Body body) {
  exit_gate.wait_if_closed();
  ze_result_t result{};
  try {
    result = body();
  } catch (const std::exception& error) {
    result = result_of(error);
  }
  end_call();
  return result;
}

// The same, but a request to cancel the thread stays pending until the call has returned.
template <typename Body>
ze_result_t run_hook(Body body) {
  const NoCancellation no_cancellation;
  return run_cancellable_hook(body);
}

}  // namespace zemem
