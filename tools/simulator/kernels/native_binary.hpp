// What the simulator gives and takes as a module's native binary. It holds SPIR-V, which is compiled again
// when it is loaded, so one that a program has stored outlasts a change of engine.
#pragma once

#include <span>

#include "simulator/kernels/module.hpp"

namespace zemem::sim {

std::string native_binary(const Module& module);
std::string pack_native_binary(std::span<const ModuleInput> inputs);

// Nothing unless it is a whole binary of the simulator's.
std::optional<std::vector<ModuleInput>> unpack_native_binary(std::string_view binary);

// For zeModuleCreate, and under the simulator's lock. Throws BuildFailure.
std::vector<ModuleInput> native_inputs(std::string_view binary);

}  // namespace zemem::sim
