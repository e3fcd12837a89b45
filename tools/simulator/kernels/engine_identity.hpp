// What the code of an engine depends on, apart from the module and its options.
#pragma once

#include <string>
#include <vector>

namespace zemem::sim {

// An engine as it is installed and set up. Finding this out does not start the engine.
struct EngineIdentity {
  // Throws OpenClError if there is no such library.
  explicit EngineIdentity(const std::string& library);

  std::string file;
  // For its compiler's processes. They must not see later changes, which the key would not have.
  std::vector<std::string> environment;
  // The library, its configuration, its variables and the processor's features.
  std::string key;
};

}  // namespace zemem::sim
