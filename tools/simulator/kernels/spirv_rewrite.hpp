// Changes a SPIR-V module that has been read, before the engine builds it. These throw BuildFailure.
#pragma once

#include "simulator/kernels/spirv.hpp"

namespace zemem::sim {

// Makes `value` the constant's default. The module must be read again, as it may be an array's length.
void specialise(SpirvModule& module, std::uint32_t spec_id, const void* value);
// Takes back each promise that an address is aligned to more than this, on which the CPU could fault.
void limit_alignment(SpirvModule& module, std::uint32_t most);
// The module with one more kernel, which writes the address of each of `globals` into the array that is its
// argument. Standard OpenCL has no call that tells them.
SpirvWords with_global_locator(const SpirvModule& module, const std::string& kernel_name);

}  // namespace zemem::sim
