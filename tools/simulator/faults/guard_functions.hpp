// The per-thread values that the layer has set for the call that it is making.
#pragma once

#include "support/simulator_guards.hpp"

namespace zemem::sim {

// Null if the layer has asked for no special layout.
guards::Layout* wanted_layout();
std::uint32_t current_launch_site();
guards::Epoch current_launch_epoch();
// A tag applies to one launch, so a second call returns 0.
guards::LaunchTag current_launch_tag();

void* guard_extension(std::string_view name);

}  // namespace zemem::sim
