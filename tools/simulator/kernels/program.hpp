// A module of SPIR-V, and those of its kernels that have been built.
//
// A small module is built at once, and so are the kernels that share a variable. Each other kernel is built
// when it is first asked for, as a program may use few of a large module's kernels.
#pragma once

#include "simulator/kernels/build.hpp"

namespace zemem::sim {

// A variable or function of a module.
struct Global {
  std::vector<std::string> names;
  Range range;  // in the engine's own memory; a function has no size
};

// It is built and asked without the simulator's lock.
class Program {
 public:
  // Throws BuildFailure.
  Program(Engine& engine, ir::Module module, std::string_view build_flags);

  // `index` counts `kernels`. Throws Unsupported, BuildFailure and OpenClError.
  std::shared_ptr<const KernelCode> make_kernel(std::size_t index) const;

  std::vector<KernelSignature> kernels;
  std::vector<Global> variables;
  std::vector<Global> functions;
  std::string log;

 private:
  struct LazyBuild {
    std::mutex lock;
    std::shared_ptr<const Build> build;
  };

  void locate(const Build& build, std::span<const ir::Symbol> symbols);

  BuildSettings settings_;
  ir::Module module_;  // empty once all kernels are built
  std::shared_ptr<const Build> first_build_;
  mutable std::deque<LazyBuild> builds_;  // for each kernel
};

}  // namespace zemem::sim
