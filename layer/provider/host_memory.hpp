// How much memory the host can still give this process.
#pragma once

#include <optional>
#include <string>

#include "support/units.hpp"

namespace zemem {

struct HostMemory {
  std::optional<Bytes> available;            // under the tightest of the limits
  std::string description;                   // "3 GiB of 16 GiB available", and any limit of the process
  std::optional<Bytes> address_space_limit;  // of ulimit -v
  Bytes address_space_left = 0;
};

HostMemory read_host_memory();

}  // namespace zemem
