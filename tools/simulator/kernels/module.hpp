// The object behind a module's handle.
#pragma once

#include <string_view>

#include "simulator/work/command.hpp"

namespace zemem::sim {

class Program;

struct ModuleInput {
  std::string bytes;  // with its specialization constants set
  std::string flags;
};

struct Module {
  std::vector<ModuleInput> inputs;
  // Null if the inputs were no SPIR-V. Such a module has only the built-in kernels, and needs no engine.
  std::shared_ptr<const Program> program;

  ze_result_t find_kernel(std::string_view name, std::shared_ptr<const KernelCode>& code) const;
};

}  // namespace zemem::sim
