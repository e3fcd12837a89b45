#include "cli/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "diagnostics/suppressions.hpp"
#include "settings/environment.hpp"
#include "support/text.hpp"

namespace zemem::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* simulator_file = "libzemem_simulator.so";

struct IntelModel {
  std::string_view name;
  bool needs_layout;  // copies crash on these without one
};
constexpr std::array<IntelModel, 4> intel_models{
    {{"tgllp", false}, {"dg1", false}, {"dg2", true}, {"pvc", true}}};

std::string current(const Launch& launch, const std::string& name) {
  if (const auto planned = launch.variables.find(name); planned != launch.variables.end()) {
    return planned->second;
  }
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

// Compares in lower case and without spaces around, as the dispatcher reads ZE_ENABLE_LAYERS.
bool lists(std::string_view list, std::string_view item, std::string_view separators) {
  while (!list.empty()) {
    const std::string_view first = list.substr(0, list.find_first_of(separators));
    if (lowercase(trimmed(first)) == lowercase(item)) return true;
    list.remove_prefix(std::min(first.size() + 1, list.size()));
  }
  return false;
}

// Appends, so that what the user has stays first. The first separator is the one written.
void add_to_list(Launch& launch, const std::string& name, const std::string& item,
                 std::string_view separators) {
  std::string list = current(launch, name);
  if (!lists(list, item, separators)) list = trimmed(list).empty() ? item : list + separators.front() + item;
  launch.variables[name] = list;
}

// How to name one of our libraries in LD_PRELOAD or ZE_ENABLE_ALT_DRIVERS, neither of which can quote.
std::string library_name(Launch& launch, const std::string& file) {
  const std::string folder = launch.libraries;
  if (!fs::is_regular_file(launch.libraries / file)) {
    throw UsageError(fmt::format("{}/{} is missing; install zemem again", printable(folder), file));
  }
  if (folder.find_first_of(":;") != std::string::npos) {
    throw UsageError(fmt::format("zemem is in {}, and the dynamic linker cannot name a path with ':' or ';'",
                                 printable(folder)));
  }
  if (folder.find_first_of(" ,") == std::string::npos) return launch.libraries / file;
  add_to_list(launch, "LD_LIBRARY_PATH", folder, ":;");
  return file;
}

void plan_simulation(Launch& launch, const std::string& typed) {
  const std::string model = lowercase(trimmed(typed));
  if (model == "host") {
    launch.variables["ZE_ENABLE_ALT_DRIVERS"] = library_name(launch, simulator_file);
    return;
  }
  const auto* intel = std::ranges::find(intel_models, model, &IntelModel::name);
  if (intel == intel_models.end()) {
    throw UsageError(fmt::format("bad value '{}' for --simulate. Accepted: host, tgllp, dg1, dg2 or pvc.",
                                 printable(typed)));
  }
  launch.variables.insert({{"ZE_ENABLE_ALT_DRIVERS", "libze_intel_gpu.so.1"},
                           {"NEOReadDebugKeys", "1"},
                           {"SetCommandStreamReceiver", "1"},
                           {"AUBDumpCaptureFileName", "/dev/null"},
                           {"ProductFamilyOverride", model},
                           {"DisableDeepBind", "1"}});  // AddressSanitizer refuses RTLD_DEEPBIND
  if (intel->needs_layout) {
    launch.variables["HardwareInfoOverride"] = "2x4x16";
  } else if (!current(launch, "HardwareInfoOverride").empty()) {
    launch.variables["HardwareInfoOverride"] = "default";
  }
}

// From the variables and not the flag, since an earlier `zemem env` may have set them.
std::optional<std::string> describe_simulation(const Launch& launch) {
  const std::string drivers = current(launch, "ZE_ENABLE_ALT_DRIVERS");
  if (drivers.ends_with(simulator_file)) return "zemem's simulator, on host memory";
  if (current(launch, "NEOReadDebugKeys") != "1" || current(launch, "SetCommandStreamReceiver") != "1")
    return std::nullopt;
  return fmt::format("Intel's driver as a {}, with no hardware: nothing executes",
                     current(launch, "ProductFamilyOverride"));
}

void plan_settings(Launch& launch, const LaunchFlags& flags) {
  launch.settings = default_settings();
  for (const Setting& setting : setting_table()) {
    const auto flag = flags.values.find(&setting);
    const bool from_flag = flag != flags.values.end();
    const std::string variable = setting.variable();
    const std::string source = from_flag ? fmt::format("--{}", setting.flag) : variable;
    const std::string value(trimmed(from_flag ? flag->second : current(launch, variable)));
    if (from_flag && value.empty()) {
      throw UsageError(fmt::format("{} needs a value. Accepted: {}.", source, setting.accepted));
    }
    if (const auto complaint = setting.apply(value, source, launch.settings)) throw UsageError(*complaint);
    if (!from_flag) continue;
    const bool is_path = setting.kind == ValueKind::path && lowercase(value) != setting.default_value;
    launch.variables[variable] = is_path ? absolute_pattern(value) : value;
  }
  if (const auto complaint = separate_outputs(launch.settings)) throw UsageError(*complaint);
  if (launch.settings.suppressions.empty()) return;
  const auto rules = Suppressions::load(expand_path(absolute_pattern(launch.settings.suppressions)));
  if (!rules.complaints().empty())
    throw UsageError(fmt::to_string(fmt::join(rules.complaints(), "\nzemem: ")));
}

}  // namespace

bool is_model(std::string_view word) {
  const std::string model = lowercase(word);
  return model == "host" || std::ranges::find(intel_models, model, &IntelModel::name) != intel_models.end();
}

void Launch::apply_to_this_process() const {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
}

Launch plan_launch(const LaunchFlags& flags) {
  Launch launch;
  launch.libraries = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / ZEMEM_PRIVATE_LIBDIR;
  plan_settings(launch, flags);
  if (flags.simulate) plan_simulation(launch, *flags.simulate);
  launch.simulation = describe_simulation(launch);

  library_name(launch, "libzemem_dispatch.so");
  library_name(launch, "libzemem_layer.so");
  add_to_list(launch, "LD_PRELOAD", library_name(launch, "libzemem_preload.so"), ": ");
  add_to_list(launch, "ZE_ENABLE_LAYERS", "zemem", ",");
  add_to_list(launch, "ASAN_OPTIONS", "verify_asan_link_order=0", ": ");
  // GCC 12's leak check can crash on the thread-local storage of an opened library, such as the layer.
  add_to_list(launch, "ASAN_OPTIONS", "intercept_tls_get_addr=0", ": ");
  return launch;
}

}  // namespace zemem::cli
