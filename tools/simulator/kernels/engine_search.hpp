// Where OpenCL engines are installed, and where their work is kept. The zemem command uses this too.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace zemem::sim {

inline constexpr const char* engine_variable = "ZEMEM_SIM_ENGINE";

// Whether ZEMEM_SIM_ENGINE has this value to ask for no engine.
bool means_no_engine(std::string_view choice);

// What a value of ZEMEM_SIM_CACHE asks for: an absolute path, an empty one for no cache, or else the default.
std::optional<std::string> cache_folder_from(std::string_view value);

// The libraries to try, best first. `choice` is ZEMEM_SIM_ENGINE: empty, `none`, a library, an .icd file, a
// folder of those, or the prefix of an installation. Nothing is opened.
std::vector<std::filesystem::path> engine_candidates(std::string_view choice);

// The first library in this process whose file's name begins so; empty if there is none.
std::filesystem::path loaded_library(std::string_view name);

}  // namespace zemem::sim
