// The object behind a module's handle.
#pragma once

#include <string_view>

#include "simulator/work/command.hpp"

namespace zemem::sim {

struct Module {
  std::vector<std::string> flags;  // one for each input of a program

  ze_result_t find_kernel(std::string_view name, std::shared_ptr<const KernelCode>& code) const;
};

}  // namespace zemem::sim
