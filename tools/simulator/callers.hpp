// Which libraries a call of the simulator has come from.
#pragma once

#include <string>
#include <vector>

#include "frameworks/framework.hpp"

namespace zemem::sim {

// The files with code on this thread's stack, innermost first, without zemem's own and the loaders'. Each is
// named as the dynamic linker has it, so the program's own name is empty.
std::vector<std::string> calling_files();

// The framework that has this file among its libraries. If that row has a `part_of`, that framework instead.
const Framework* framework_of_file(std::string_view path);

// Whether that loaded file is, or has linked into it, a library that builds OpenCL C for a Level Zero device.
bool builds_opencl_c(const std::string& path);

}  // namespace zemem::sim
