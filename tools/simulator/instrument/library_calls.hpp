// Calls of the engine's own library that would be wrong in a rewritten kernel.
#pragma once

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

inline constexpr std::string_view assertion_function = "__devicelib_assert_fail";

// OpenMP's runtime calls OpenCL C's functions for ids and barriers by name. They become the instructions that
// SPIR-V has for them. SYCL's function for a failed assertion loses its body, as a driver brings its own.
void replace_library_calls(Module& module);

// For a kernel that has its LaunchData: the simulator reports a failed assertion, and tells in which memory a
// generic pointer is. The engines say that it is in any.
void leave_to_simulator(Module& module, Function& kernel);

}  // namespace zemem::sim::ir
