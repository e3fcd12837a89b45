// What surrounds each of the program's calls into the layer.
#pragma once

#include <exception>

#include "runtime/runtime.hpp"
#include "support/exit_gate.hpp"
#include "support/no_cancellation.hpp"

namespace zemem {

ze_result_t result_of(const std::exception& error);
// Writes the report and aborts, if this call's findings ask for that.
void end_call();

namespace detail {
template <typename Body>
ze_result_t run_without_exceptions(Body& body) {
  ze_result_t result{};
  try {
    result = body();
  } catch (const std::exception& error) {
    result = result_of(error);
  }
  end_call();
  return result;
}
}  // namespace detail

// Runs a hook's body. No exception leaves it, a request to cancel the thread stays pending until it has
// returned, and the end of the process waits for it.
template <typename Body>
ze_result_t run_hook(Body body) {
  const NoCancellation no_cancellation;
  ze_result_t result{};
  {
    const ExitGate::Passage passage(exit_gate);
    result = detail::run_without_exceptions(body);
  }
  exit_gate.wait_if_closed();
  return result;
}

// Cheaper, for a body that leaves nothing half done around its one call of the driver. The thread can be
// cancelled wherever the driver allows that.
template <typename Body>
ze_result_t run_cancellable_hook(Body body) {
  exit_gate.wait_if_closed();
  return detail::run_without_exceptions(body);
}

}  // namespace zemem
