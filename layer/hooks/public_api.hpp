// The functions of include/zemem/zemem.h.
#pragma once

#include <string_view>

namespace zemem {

// Null if the name is not one of them.
void* public_function(std::string_view name);

}  // namespace zemem
