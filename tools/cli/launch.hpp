// The environment that turns the layer on.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "settings/settings.hpp"

namespace zemem::cli {

inline constexpr int usage_status = 2;

// Ends the command with that status, before anything was started.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct LaunchFlags {
  std::map<const Setting*, std::string> values;
  std::optional<std::string> simulate;
};

struct Launch {
  Settings settings;
  std::map<std::string, std::string> variables;  // to set; the rest of the environment stays
  std::filesystem::path libraries;
  std::optional<std::string> simulation;  // a description, for the user

  // Replaces this process by the program, with these variables. If that fails, it gives a shell's status for
  // it.
  int become(std::vector<std::string> program) const;
};

// Whether --simulate takes this word.
bool is_model(std::string_view word);

// Throws UsageError.
Launch plan_launch(const LaunchFlags& flags);

}  // namespace zemem::cli
