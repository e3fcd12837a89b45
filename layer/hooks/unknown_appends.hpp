// Extension functions that append to a list, and whose arguments the layer does not know.
#pragma once

#include <string_view>

namespace zemem {

// Returns a function that forwards its arguments to `function`. Each call of it counts as one command that
// may use any block. Returns null if the program has looked up too many such functions.
void* wrap_unknown_append(std::string_view name, void* function);

}  // namespace zemem
