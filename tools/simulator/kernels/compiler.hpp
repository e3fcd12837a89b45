// Has the engine compile SPIR-V, in a process of its own. The engines trust their input: on a malformed
// module they crash, abort or call exit. Only the finished binary is loaded into the program's process.
#pragma once

#include <span>

#include "simulator/instrument/build_failure.hpp"
#include "simulator/kernels/engine.hpp"

namespace zemem::sim {

// The options for the engine that Level Zero's build flags stand for. Flags that tune a GPU are dropped.
std::string engine_options(const Engine& engine, std::string_view build_flags);

struct Compiled {
  std::string binary;
  std::string log;
};

// The result may come from the cache. Any thread may call this. Throws
// BuildFailure, with the engine's messages.
Compiled compile(const Engine& engine, const SpirvWords& module, const std::string& options);

}  // namespace zemem::sim
