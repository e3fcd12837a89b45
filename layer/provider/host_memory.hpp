// How much memory the host can still give this process.
#pragma once

#include <optional>
#include <string>

#include "support/units.hpp"

namespace zemem {

struct HostMemory {
  std::optional<Bytes> available;  // under the tightest of the limits
  std::string description;         // "3 GiB of 16 GiB available", and any limit of the process
};

HostMemory read_host_memory();

}  // namespace zemem
