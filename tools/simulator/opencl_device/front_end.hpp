// Turns OpenCL C into SPIR-V with opencl-clang, the front end of Intel's OpenCL drivers. Intel's CPU engine
// brings it as libcommon_clang.so. None of this is called under the simulator's lock.
#pragma once

#include <string>

#include "simulator/kernels/engine.hpp"

namespace zemem::sim::opencl_device {

// Their names, with spaces between.
std::string language_extensions(const ComputeLimits& limits);

struct Translation {
  std::string spirv;
  std::string log;
};

// Throws BuildFailure, or std::system_error if no process can be started.
Translation translate_opencl_c(const std::string& source, const std::string& options);

}  // namespace zemem::sim::opencl_device
