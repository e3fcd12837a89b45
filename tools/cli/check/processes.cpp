#include "cli/check/processes.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace zemem::cli {

std::optional<ProcessState> state_of(pid_t process) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), status, '\0');
  // The state follows the name, which is in parentheses and may hold any character.
  const std::size_t name_end = status.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  ProcessState state{.id = process};
  std::istringstream(status.substr(name_end + 2)) >> state.letter >> state.parent >> state.group;
  return state;
}

std::vector<ProcessState> all_processes() {
  std::vector<ProcessState> states;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", unreadable)) {
    const auto id = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (const auto state = id > 0 ? state_of(id) : std::nullopt) states.push_back(*state);
  }
  return states;
}

}  // namespace zemem::cli
