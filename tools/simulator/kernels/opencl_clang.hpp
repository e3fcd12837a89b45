// Calls opencl-clang, which turns OpenCL C into SPIR-V. Only zemem-compile does this.
#pragma once

#include "simulator/kernels/compiler_channel.hpp"

namespace zemem::sim {

// For CompilerTask::translate. Throws std::runtime_error with the library's log.
CompilerReply run_opencl_clang(const char* library, const CompilerRequest& request);

}  // namespace zemem::sim
