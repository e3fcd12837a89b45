// What the rewriter and the engine's compiler have in common: their input, and their way to fail.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace zemem::sim {

using SpirvWords = std::vector<std::uint32_t>;

// what() is a sentence for the build log.
struct BuildFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The module is valid, but needs something that the simulator does not have. what() is the reason, as in
// "it uses inline assembly".
struct Unsupported : BuildFailure {
  using BuildFailure::BuildFailure;
};

[[noreturn]] inline void malformed(const std::string& what) {
  throw BuildFailure("The SPIR-V is malformed: " + what + '.');
}

}  // namespace zemem::sim
