// The name under which a user knows a framework's function: "dpnp.ones", and not its file or its symbol.
#pragma once

#include <string>

#include "format/user_frame.hpp"

namespace zemem {

// The name by which a user would call this frame's function. Empty if the frame has no name of any kind.
std::string call_name(const snapshot::Frame& frame);

// What the user's innermost frame called. Empty if that frame calls Level Zero itself.
std::string users_call(const snapshot::Stack& stack, std::span<const FrameOwner> owners);

// Whether that call goes through a library such as dpnp or Kokkos, and not straight to a runtime.
bool calls_library(std::span<const FrameOwner> owners);

}  // namespace zemem
