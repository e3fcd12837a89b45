// What Level Zero tells of a module and OpenCL does not: its kernels' parameters, and its named variables and
// functions.
#pragma once

#include "simulator/instrument/module.hpp"
#include "simulator/work/command.hpp"

namespace zemem::sim::ir {

// Throws BuildFailure.
KernelSignature signature_of(const Module& module, const EntryPoint& entry);

struct Symbol {
  Id id = 0;
  std::vector<std::string> names;  // any of which finds it
  Bytes size = 0;                  // 0 for a function
};

// Whether all kernels of the module must see the same bytes in it.
bool is_shared_variable(const Instruction& global);
bool uses_shared_variable(const Module& module, const EntryPoint& entry);

// The shared variables that have a name, the exported constants, and the functions that are meant to be
// called through a pointer.
std::vector<Symbol> symbols_of(const Module& module, bool with_all_functions);

// Adds a kernel that writes the address of each symbol into the array that is its argument. Standard OpenCL
// has no call that tells them.
EntryPoint add_locator(Module& module, std::span<const Symbol> symbols);

inline constexpr const char* locator_name = "zemem_locate_symbols";

}  // namespace zemem::sim::ir
