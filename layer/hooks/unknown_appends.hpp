// Extension functions that append to a list, and whose arguments the layer does not know.
#pragma once

#include <string_view>

namespace zemem {

// Gives a function that takes the same arguments and passes them on. Each call of it counts as one command
// that may use any block. Null if the program has looked up too many such functions.
void* wrap_unknown_append(std::string_view name, void* function);

}  // namespace zemem
