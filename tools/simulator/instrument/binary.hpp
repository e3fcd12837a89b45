// A module's binary form. Everything here throws BuildFailure.
#pragma once

#include <string_view>

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

// Whether the bytes are meant as SPIR-V with something in it, well-formed or not.
bool looks_like_spirv(std::string_view bytes);

// Debug information becomes the instructions' lines. Hints that a pass could make untrue are left out: those
// on lifetimes, aliasing and loops.
Module read_module(std::string_view bytes);
// It has no debug information.
Words write_module(const Module& module);

// Makes each value the default of the specialization constant with that id.
void specialise(std::string& bytes, const std::map<std::uint32_t, const void*>& values);

}  // namespace zemem::sim::ir
