// What surrounds each of the program's calls into the layer.
#pragma once

#include <exception>

#include "runtime/runtime.hpp"

namespace zemem {

ze_result_t result_of(const std::exception& error);
// Writes the report and aborts, if this call's findings ask for that.
void end_call();

// Runs a hook's body. No exception leaves it.
template <typename Body>
ze_result_t run_hook(Body body) {
  ze_result_t result{};
  try {
    result = body();
  } catch (const std::exception& error) {
    result = result_of(error);
  }
  end_call();
  return result;
}

}  // namespace zemem
