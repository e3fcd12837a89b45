// Where the engine has put the machine code of kernels. OpenCL has no call that tells it, so this asks what a
// debugger would: Intel's engine lists its code through GDB's JIT interface, and PoCL loads shared libraries.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "support/simulator_guards.hpp"

namespace zemem::sim {

// One function that the engine has compiled, or one of PoCL's libraries, which have a kernel each.
struct KernelCodeRange {
  Range addresses;
  std::string function;              // its symbol, or the library's kernel
  std::vector<std::string> kernels;  // those of the running ones that are in the same object
  std::string path;
  std::span<const std::byte> image;  // the engine's, for as long as the module lives
  std::uint32_t section = 0;
  Address bias = 0;  // the address from which offsets count
};

// The code of the objects that hold these kernels, which must be running.
std::vector<KernelCodeRange> find_kernel_code(std::span<const std::string> kernels);

}  // namespace zemem::sim
