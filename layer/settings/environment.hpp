// What the process was started with: settings, misspelt names, the launcher, the rank and the arguments.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "settings/settings.hpp"

namespace zemem {

struct LoadedSettings {
  Settings settings;  // with the default in place of each bad value
  std::vector<std::string> bad_values;
};

LoadedSettings settings_from_environment();
// The complaint if two outputs would replace each other. The later one is then turned off.
std::optional<std::string> separate_outputs(Settings& settings);

// The warning for a name that is nearly a setting, or nothing.
std::optional<std::string> misspelling(std::string_view name);
std::vector<std::string> misspellings_in_environment();

// The variable that shows that an MPI or torchrun launcher started this process.
std::optional<std::string> launcher_variable();
std::optional<std::int64_t> launcher_rank();
std::string host_name();
// Those of main, as they were at the first call. Past 16 KiB they end in "...".
const std::vector<std::string>& program_arguments();

// Replaces %p, %h, %r and %%. Without a launcher the rank is 0.
std::string expand_path(std::string_view pattern);
// The pattern, safe from a later change of directory.
std::string absolute_pattern(const std::string& pattern);

}  // namespace zemem
