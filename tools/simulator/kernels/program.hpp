// SPIR-V that the engine has compiled and loaded, and the kernels in it.
#pragma once

#include "simulator/kernels/engine.hpp"
#include "simulator/kernels/spirv.hpp"

namespace zemem::sim {

struct Global {
  std::vector<std::string> names;
  Range range;  // in the engine's own memory
};

// It is built and asked without the simulator's lock, and does not change afterwards.
class Program : public std::enable_shared_from_this<Program> {
 public:
  // Throws BuildFailure.
  Program(Engine& chosen, std::span<const SpirvModule> inputs, std::string_view build_flags);
  Program(const Program&) = delete;
  ~Program();

  // `signature` is one of `kernels`. Throws OpenClError.
  std::shared_ptr<const KernelCode> make_kernel(const KernelSignature& signature) const;

  Engine& engine;
  std::vector<KernelSignature> kernels;
  std::vector<Global> globals;
  std::string log;

 private:
  void locate_globals(const SpirvModule& input, const std::string& locator);

  cl_program program_ = nullptr;
};

}  // namespace zemem::sim
