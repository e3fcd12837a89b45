#include "settings/environment.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "support/text.hpp"

namespace zemem {
namespace {

// Open MPI; PMIx; MPICH and Intel MPI; MVAPICH; HPE's PALS.
constexpr std::array mpi_rank_variables{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "MV2_COMM_WORLD_RANK", "PALS_RANKID"};

std::optional<std::int64_t> number_in(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return std::nullopt;
  try {
    return static_cast<std::int64_t>(parse_count(value));
  } catch (const BadValue&) {
    return std::nullopt;
  }
}

std::string letters_of(std::string_view name) {
  std::string letters = lowercase(name);
  std::erase_if(letters, [](char letter) { return letter == '_' || letter == '-'; });
  return letters;
}

// How far a name is from a setting's, both without prefix and separators; nothing if it is unrelated.
std::optional<std::size_t> nearness(std::string_view typed, std::string_view known) {
  const std::size_t distance = edit_distance(typed, known);
  if (distance <= std::max<std::size_t>(1, known.size() / 3)) return distance;
  // RELAXED_LIMITS, ENABLE_RELAXED, THRESHOLD and RELAX_LIMITS.
  constexpr std::size_t stem = 5;
  const bool shares_stem = typed.find(known.substr(0, stem)) != std::string_view::npos ||
                           (typed.size() >= 3 && known.find(typed) != std::string_view::npos);
  return shares_stem ? std::optional(distance) : std::nullopt;
}

std::span<char* const> arguments_of_main;
// glibc gives a library's constructors the arguments of main.
[[gnu::constructor]] void keep_arguments(int count, char** arguments) {
  arguments_of_main = {arguments, static_cast<std::size_t>(count)};
}

std::vector<std::string> copy_arguments() {
  std::size_t room = 16 * KiB;
  std::vector<std::string> copies;
  for (const char* argument : arguments_of_main) {
    if (argument == nullptr) break;  // an option parser has shortened the list
    const std::string_view word = argument;
    copies.emplace_back(word.substr(0, room));
    if (word.size() >= room) {
      copies.back() += "...";
      break;
    }
    room -= word.size() + 1;
  }
  return copies;
}

}  // namespace

const std::vector<std::string>& program_arguments() {
  // Never destroyed, because findings still come after the static destructors.
  static const auto* const copies = new std::vector(copy_arguments());
  return *copies;
}

LoadedSettings settings_from_environment() {
  LoadedSettings loaded{default_settings()};
  for (const Setting& setting : setting_table()) {
    const std::string variable = setting.variable();
    const char* value = std::getenv(variable.c_str());
    if (value == nullptr) continue;
    if (auto complaint = setting.apply(value, variable, loaded.settings)) {
      loaded.bad_values.push_back(std::move(*complaint));
    }
  }
  while (auto complaint = separate_outputs(loaded.settings))
    loaded.bad_values.push_back(std::move(*complaint));
  // A report has to show a growth of a few MiB next to large caches, which needs many more samples.
  if (!loaded.settings.report.empty() && lowercase(loaded.settings.text.at("sample-interval")) == "auto")
    loaded.settings.sample_interval = 32 * KiB;
  return loaded;
}

std::optional<std::string> separate_outputs(Settings& settings) {
  const std::array<std::pair<std::string_view, std::string*>, 3> outputs{
      {{"log", &settings.log_file}, {"report", &settings.report}, {"timeline", &settings.timeline}}};
  std::map<std::filesystem::path, std::string_view> users;
  for (const auto& [name, pattern] : outputs) {
    if (pattern->empty()) continue;
    const auto [user, is_free] =
        users.emplace(std::filesystem::path(absolute_pattern(*pattern)).lexically_normal(), name);
    if (is_free) continue;
    return fmt::format("the {} and the {} cannot both be written to {}.", user->second, name,
                       printable(std::exchange(*pattern, {})));
  }
  return std::nullopt;
}

std::optional<std::string> misspelling(std::string_view name) {
  constexpr std::string_view prefix = "zemem";
  constexpr std::size_t longest_name = 100;
  const std::string letters = letters_of(name.substr(0, longest_name));
  if (!letters.starts_with(prefix) || name.starts_with("ZEMEM_SIM_")) return std::nullopt;
  if (letters == "zememsimulate")
    return fmt::format("{} is ignored: only the flag --simulate chooses a simulation.", printable(name));

  std::optional<std::size_t> best;
  std::string nearest;
  for (const Setting& setting : setting_table()) {
    if (setting.variable() == name) return std::nullopt;
    const auto distance = nearness(std::string_view(letters).substr(prefix.size()), letters_of(setting.flag));
    if (distance && (!best || *distance < *best)) {
      best = distance;
      nearest = setting.variable();
    }
  }
  if (!best) return std::nullopt;
  return fmt::format("{} is not a setting, and is ignored. Did you mean {}?", printable(name), nearest);
}

std::vector<std::string> misspellings_in_environment() {
  std::vector<std::string> warnings;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (auto warning = misspelling(text.substr(0, text.find('=')))) warnings.push_back(std::move(*warning));
  }
  return warnings;
}

std::optional<std::string> launcher_variable() {
  for (const char* variable : mpi_rank_variables) {
    if (number_in(variable)) return variable;
  }
  if (std::getenv("TORCHELASTIC_RUN_ID") != nullptr) return "TORCHELASTIC_RUN_ID";
  // torchrun's kin set these two, and srun starts MPI ranks without any of the variables above.
  if (number_in("LOCAL_RANK") && number_in("WORLD_SIZE")) return "LOCAL_RANK";
  if (number_in("SLURM_STEP_NUM_TASKS").value_or(0) > 1) return "SLURM_STEP_NUM_TASKS";
  return std::nullopt;
}

std::optional<std::int64_t> launcher_rank() {
  // torchrun may itself run under mpirun or srun, and then its rank is the finer one.
  if (const auto rank = number_in("RANK"); rank && launcher_variable()) return rank;
  for (const char* variable : mpi_rank_variables) {
    if (const auto rank = number_in(variable)) return rank;
  }
  return number_in("SLURM_PROCID");
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string expand_path(std::string_view pattern) {
  std::string path;
  for (; !pattern.empty(); pattern.remove_prefix(1)) {
    if (pattern.starts_with("%p")) {
      path += std::to_string(getpid());
    } else if (pattern.starts_with("%h")) {
      path += host_name();
    } else if (pattern.starts_with("%r")) {
      path += std::to_string(launcher_rank().value_or(0));
    } else if (pattern.starts_with("%%")) {
      path += '%';
    } else {
      path += pattern.front();
      continue;
    }
    pattern.remove_prefix(1);
  }
  return path;
}

std::string absolute_pattern(const std::string& pattern) {
  if (pattern.empty() || pattern.starts_with('/')) return pattern;
  // A shell leaves the tilde in --report=~/mem.json as it is.
  const char* home = pattern.starts_with("~/") ? std::getenv("HOME") : nullptr;
  std::array<char, PATH_MAX> current{};
  const char* folder = home != nullptr ? home : getcwd(current.data(), current.size());
  if (folder == nullptr) return pattern;
  std::string absolute;
  for (const char letter : std::string_view(folder)) absolute.append(letter == '%' ? 2 : 1, letter);
  return absolute + '/' + pattern.substr(home != nullptr ? 2 : 0);
}

}  // namespace zemem
