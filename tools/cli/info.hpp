// zemem info: the loader, the layer, and what each device allows under the given flags.
#pragma once

#include <cstdint>

#include "cli/launch.hpp"

namespace zemem::cli {

enum class InfoStyle : std::uint8_t { table, json };

// Prints its own errors, and returns the exit status.
int info_command(const Launch& launch, InfoStyle style);

}  // namespace zemem::cli
