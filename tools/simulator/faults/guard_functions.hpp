// What the layer has said, on this thread, about the call that it is making.
#pragma once

#include "support/simulator_guards.hpp"

namespace zemem::sim {

// Null for an allocation as the program would get it.
guards::Layout* wanted_layout();
std::uint32_t current_launch_site();
guards::Epoch current_launch_epoch();
// A tag is for one launch, so the next call gives 0.
guards::LaunchTag current_launch_tag();

void* guard_extension(std::string_view name);

}  // namespace zemem::sim
