#include "cli/launch.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "cli/loader_choice.hpp"
#include "diagnostics/suppressions.hpp"
#include "frameworks/table.hpp"
#include "settings/environment.hpp"
#include "simulator/kernels/engine_search.hpp"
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
    if (ZEMEM_HAS_SIMULATOR == 0) {
      throw UsageError(
          "this copy of zemem was built without its simulator (ZEMEM_SIMULATOR=OFF). Intel's driver can "
          "still "
          "simulate allocations: use --simulate=tgllp, dg1, dg2 or pvc.");
    }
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

// The C++ library that was installed with an engine, if it is newer than the one that programs get here. Its
// real file's name ends in its version.
std::optional<fs::path> newer_cpp_library(const fs::path& engine) {
  std::error_code missing;
  // In a wheel the command has a static copy, and has not loaded the system's.
  dlopen("libstdc++.so.6", RTLD_LAZY);
  const std::string usual = fs::canonical(sim::loaded_library("libstdc++.so"), missing).filename();
  for (const fs::path& folder : {engine.parent_path(), engine.parent_path().parent_path()}) {
    const fs::path own = fs::canonical(folder / "libstdc++.so.6", missing);
    if (folder.is_absolute() && !missing && strverscmp(own.filename().c_str(), usual.c_str()) > 0) return own;
  }
  return std::nullopt;
}

void plan_engine(Launch& launch) {
  // The program's processes share one cache, whatever their folders.
  const auto cache = sim::cache_folder_from(current(launch, "ZEMEM_SIM_CACHE"));
  if (cache && !cache->empty()) launch.variables["ZEMEM_SIM_CACHE"] = *cache;
  std::string choice(trimmed(current(launch, sim::engine_variable)));
  // A name with no folder is left to the dynamic linker, unless it is a file here.
  if (!choice.empty() && !sim::means_no_engine(choice) &&
      (choice.find('/') != std::string::npos || fs::exists(choice))) {
    if (!fs::exists(choice)) {
      throw UsageError(
          fmt::format("bad value '{}' for {}: there is no such file. Accepted: none, an OpenCL library, its "
                      ".icd file, or the folder that it is installed in.",
                      printable(choice), sim::engine_variable));
    }
    choice = fs::absolute(choice);  // the program may change its folder
    launch.variables[sim::engine_variable] = choice;
  }
  // A process has one C++ library. If the system's came first, an engine from conda could not be opened.
  for (const fs::path& engine : sim::engine_candidates(choice)) {
    const auto library = newer_cpp_library(engine);
    if (!library) continue;
    // LD_PRELOAD cannot quote.
    if (library->native().find_first_of(" :") == std::string::npos)
      add_to_list(launch, "LD_PRELOAD", *library, ": ");
    return;
  }
}

// What the simulator needs of the libraries around it. The user's own values win.
void plan_runtimes(Launch& launch) {
  const auto unless_set = [&](const char* name, const char* value) {
    if (current(launch, name).empty()) launch.variables[name] = value;
  };
  // The simulator is also an OpenCL layer, which gives oneMKL and oneDNN a device to compile their kernels
  // on.
  const std::string drivers = current(launch, "ZE_ENABLE_ALT_DRIVERS");
  add_to_list(launch, "OPENCL_LAYERS", drivers.substr(drivers.rfind(',') + 1), ":");
  // JAX gives matrix products to a copy of oneDNN that can only generate native code: its OpenCL C lacks a
  // header. With this, XLA compiles them itself. A value that is no list of flags is the name of a file.
  const std::string xla_flags = current(launch, "XLA_FLAGS");
  const std::string threshold = "--xla_gpu_gemm_rewrite_size_threshold";
  if ((trimmed(xla_flags).empty() || trimmed(xla_flags).starts_with("--")) &&
      xla_flags.find(threshold) == std::string::npos)
    add_to_list(launch, "XLA_FLAGS", threshold + '=' + std::to_string(INT32_MAX), " ");
  // Otherwise PoCL compiles a kernel again for each group size, inside the program: it starts a linker there
  // and installs signal handlers, and if that fails, it skips the kernel and reports success.
  unless_set("POCL_WORK_GROUP_SPECIALIZATION", "0");
  // With regular lists, SYCL's first adapter puts the signal for another device's queue into a batch that it
  // never submits, and the program hangs. On Arc and later GPUs it uses immediate lists anyway.
  if (const std::string devices = current(launch, "ZEMEM_SIM_DEVICES");
      !devices.empty() && trimmed(devices) != "1") {
    unless_set(frameworks::sycl.immediate_lists.name, frameworks::sycl.immediate_lists.value);
  }
}

void plan_loader(Launch& launch) {
  const char* variable = "LD_LIBRARY_PATH";
  for (const fs::path& folder : folders_for_loader(launch.libraries, launch.simulation.has_value())) {
    const std::string rest = current(launch, variable);
    launch.variables[variable] = folder.string() + (rest.empty() ? "" : ":" + rest);
  }
}

// In the build tree the libraries are in lib, whatever folder the installation will use.
fs::path find_libraries() {
  const fs::path commands = fs::read_symlink("/proc/self/exe").parent_path();
  fs::path installed = (commands / ZEMEM_LIBDIR_FROM_BINDIR / "zemem").lexically_normal();
  fs::path built = commands.parent_path() / "lib/zemem";
  return !fs::exists(installed) && fs::exists(built) ? built : installed;
}

bool uses_simulator(const Launch& launch) {
  return current(launch, "ZE_ENABLE_ALT_DRIVERS").ends_with(simulator_file);
}

// From the variables and not the flag, since an earlier `zemem env` may have set them.
std::optional<std::string> describe_simulation(const Launch& launch) {
  if (uses_simulator(launch)) return "zemem's simulator, on host memory";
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
    // A child that changes its folder must still find the suppressions.
    if (!from_flag && (setting.flag != "suppressions" || value.empty())) continue;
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

int Launch::become(std::vector<std::string> program) const {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> arguments;
  arguments.reserve(program.size() + 1);
  for (std::string& word : program) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  const int cause = errno;
  std::fprintf(stderr, "zemem: cannot run %s: %s\n", printable(program[0]).c_str(), std::strerror(cause));
  return cause == ENOENT ? 127 : 126;
}

Launch plan_launch(const LaunchFlags& flags) {
  Launch launch;
  launch.libraries = find_libraries();
  plan_settings(launch, flags);
  if (flags.simulate) plan_simulation(launch, *flags.simulate);
  launch.simulation = describe_simulation(launch);
  if (uses_simulator(launch)) {
    plan_engine(launch);
    plan_runtimes(launch);
  }

  library_name(launch, "libzemem_dispatch.so");
  library_name(launch, "libzemem_layer.so");
  add_to_list(launch, "LD_PRELOAD", library_name(launch, "libzemem_preload.so"), ": ");
  plan_loader(launch);
  add_to_list(launch, "ZE_ENABLE_LAYERS", "zemem", ",");
  add_to_list(launch, "ASAN_OPTIONS", "verify_asan_link_order=0", ": ");
  // GCC 12's leak check can crash on the thread-local storage of an opened library, such as the layer.
  add_to_list(launch, "ASAN_OPTIONS", "intercept_tls_get_addr=0", ": ");
  return launch;
}

}  // namespace zemem::cli
