// The process of zemem-compile in which the engine is open.
#pragma once

#include "simulator/kernels/compiler_channel.hpp"

namespace zemem::sim {

// When a request fails, it prints why and exits, since the engine may be in any state.
[[noreturn]] void serve_requests(const char* engine, const CompilerChannel& channel);

}  // namespace zemem::sim
