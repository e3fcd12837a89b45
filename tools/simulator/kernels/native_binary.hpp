// What the simulator gives and takes as a module's native binary.
#pragma once

#include "simulator/kernels/module.hpp"

namespace zemem::sim {

// Throws BuildFailure.
std::vector<ModuleInput> native_inputs(std::string_view binary);

std::string native_binary(const Module& module);

}  // namespace zemem::sim
