// The three kernels that every module has. They need no OpenCL engine.
#pragma once

#include <string_view>

#include "simulator/work/command.hpp"

namespace zemem::sim {

// How far from its pointer the `store` kernel can write: Intel's compiler keeps offsets in 32 bits unless a
// build flag says otherwise.
enum class Offsets : std::uint8_t { narrow, wide };

// Null if there is none of this name.
std::shared_ptr<const KernelCode> builtin_kernel(std::string_view name, Offsets offsets);

}  // namespace zemem::sim
