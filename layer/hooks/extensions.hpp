// Intel's functions that come from zeDriverGetExtensionFunctionAddress, and so pass through no table.
#pragma once

#include <string_view>

#include "runtime/drivers.hpp"

namespace zemem {

// The function to give the program in place of the driver's.
void* wrap_extension(const Driver& driver, std::string_view name, void* function);

}  // namespace zemem
