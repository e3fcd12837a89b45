// Makes a kernel one function, so that each later pass sees all of its code, and where its pointers come
// from.
#pragma once

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

// Turns the variables that are only loaded and stored whole into plain values. Code that was compiled without
// optimisation keeps every pointer in such a variable.
void promote_variables(Module& module, Function& function);

// Inlines every call but those of imported functions, through pointers, and of a function by itself. A kernel
// that would grow too large keeps its later calls. The result has one return.
void inline_calls(Module& module, Function& kernel);

}  // namespace zemem::sim::ir
