// The ZEMEM_SIM_ variables that are about engines and what they build.
#pragma once

#include <optional>
#include <string>

#include "support/units.hpp"

namespace zemem::sim {

struct EngineSettings {
  std::string choice;  // see engine_candidates
  // Nothing for the default folder, and empty for no cache.
  std::optional<std::string> cache_folder;
  Bytes cache_size = 1 * GiB;

  bool operator==(const EngineSettings&) const = default;
};

}  // namespace zemem::sim
