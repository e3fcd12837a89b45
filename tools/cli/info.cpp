#include "cli/info.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <level_zero/loader/ze_loader.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <vector>

#include "cli/loader_choice.hpp"
#include "provider/device_summary.hpp"
#include "provider/result_name.hpp"
#include "settings/environment.hpp"
#include "simulator/inspect.hpp"
#include "support/text.hpp"

namespace zemem::cli {
namespace {

using Json = nlohmann::ordered_json;

// The command does not link the loader, so that `zemem report` works where there is none.
#define ZEMEM_FROM(loader, function) reinterpret_cast<decltype(&(function))>(dlsym(loader, #function))

template <typename Item, typename Count, typename Query>
std::vector<Item> list_of(Query query) {
  Count count = 0;
  query(&count, nullptr);
  std::vector<Item> items(count);
  if (count != 0) query(&count, items.data());
  return items;
}

Json describe_loader(void* loader, const Launch& launch) {
  Json described{{"path", file_of_loader(loader).string()},
                 {"version", nullptr},
                 {"bundled", is_bundled_loader(loader, launch.libraries)},
                 {"new_enough", is_new_enough(loader)}};
  for (const auto& part :
       list_of<zel_component_version_t, std::size_t>(ZEMEM_FROM(loader, zelLoaderGetVersions))) {
    if (std::string_view(part.component_name) != "loader") continue;
    const zel_version_t& version = part.component_lib_version;
    described["version"] = fmt::format("{}.{}.{}", version.major, version.minor, version.patch);
  }
  return described;
}

const char* pooling_name(Pooling pooling) {
  if (pooling == Pooling::none) return "no";
  return pooling == Pooling::slabs ? "slabs" : "whole allocations";
}

Json describe_device(const ze_device_properties_t& properties, const DeviceSummary& summary) {
  Json others = Json::array();
  for (const OtherProcess& process : summary.others) {
    if (process.bytes != 0) others.push_back({{"pid", process.id}, {"bytes", process.bytes}});
  }
  return {{"name", properties.name},
          {"integrated", (properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED) != 0},
          {"total", summary.total},
          {"free", summary.free ? Json(*summary.free) : Json()},
          {"other_processes", others},
          {"max_alloc", summary.max_alloc},
          {"reported_max", properties.maxMemAllocSize},
          {"usable", summary.usable},
          {"budget", summary.budget ? Json(*summary.budget) : Json()},
          {"relaxed_limits", summary.relaxed_limits},
          {"pooled",
           {{"device", pooling_name(summary.device)},
            {"shared", pooling_name(summary.shared)},
            {"host", pooling_name(summary.host)}}}};
}

Json describe_devices(void* loader) {
  Json devices = Json::array();
  for (auto* driver : list_of<ze_driver_handle_t, std::uint32_t>(ZEMEM_FROM(loader, zeDriverGet))) {
    void* summarise = nullptr;
    ZEMEM_FROM(loader, zeDriverGetExtensionFunctionAddress)(driver, summarise_device_name, &summarise);
    if (summarise == nullptr) throw std::runtime_error("the loader did not load the layer");
    const auto get_devices = [&](std::uint32_t* count, ze_device_handle_t* handles) {
      ZEMEM_FROM(loader, zeDeviceGet)(driver, count, handles);
    };
    for (auto* device : list_of<ze_device_handle_t, std::uint32_t>(get_devices)) {
      ze_device_properties_t properties{.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
      ZEMEM_FROM(loader, zeDeviceGetProperties)(device, &properties);
      DeviceSummary summary;
      reinterpret_cast<SummariseDevice*>(summarise)(device, &summary);
      devices.push_back(describe_device(properties, summary));
    }
  }
  return devices;
}

// Null unless a driver is zemem's simulator.
Json describe_simulator(void* loader) {
  for (auto* driver : list_of<ze_driver_handle_t, std::uint32_t>(ZEMEM_FROM(loader, zeDriverGet))) {
    void* ask = nullptr;
    ZEMEM_FROM(loader, zeDriverGetExtensionFunctionAddress)(driver, sim::engine_function_name, &ask);
    sim::EngineFacts engine;
    if (ask == nullptr || reinterpret_cast<sim::EngineFunction*>(ask)(&engine) != ZE_RESULT_SUCCESS) continue;
    if (engine.name == nullptr) {
      return {{"engine", nullptr}, {"engine_problem", engine.problem}, {"host_faults", "always"}};
    }
    return {{"engine", {{"name", engine.name}, {"path", engine.path}}},
            {"engine_problem", nullptr},
            {"host_faults", "between kernels"}};
  }
  return nullptr;
}

Json describe_setup(const Launch& launch) {
  void* loader = dlopen(loader_name, RTLD_NOW);
  if (loader == nullptr)
    throw std::runtime_error(fmt::format("no Level Zero loader: {}. {}", dlerror(), how_to_get_a_loader));
  // A loader from before zesInit reaches sysman, which tells the free memory, only with this variable.
  if (dlsym(loader, "zesInit") == nullptr) setenv("ZES_ENABLE_SYSMAN", "1", 0);
  if (const ze_result_t result = ZEMEM_FROM(loader, zeInit)(0); result != ZE_RESULT_SUCCESS) {
    throw std::runtime_error(fmt::format(
        "zeInit gave {}: {}", name_of(result),
        launch.simulation ? "the simulated driver did not start; Intel's models need its libze_intel_gpu.so.1"
                          : "no driver found a device. Without a GPU, add --simulate"));
  }
  return {
      {"loader", describe_loader(loader, launch)},
      {"layer", {{"version", ZEMEM_VERSION}, {"path", (launch.libraries / "libzemem_layer.so").string()}}},
      {"simulation", launch.simulation ? Json(*launch.simulation) : Json()},
      {"simulator", describe_simulator(loader)},
      {"pool_threshold", launch.settings.pool_threshold},
      {"devices", describe_devices(loader)}};
}

void print_table(const Json& info, const Settings& settings) {
  const auto text = [](const Json& value) {
    return value.is_null() ? "unknown" : printable(value.get<std::string>());
  };
  const auto row = [](std::string_view name, std::string_view value) {
    fmt::print("  {:<17}{}\n", name, value);
  };
  fmt::print("loader {}, {}\n", text(info["loader"]["version"]), text(info["loader"]["path"]));
  if (info["loader"]["bundled"]) {
    row("bundled", "it came with zemem, and is used in place of the system's");
  } else if (!info["loader"]["new_enough"]) {
    row("too old for SYCL", how_to_get_a_loader);
  }
  fmt::print("layer  {}, {}\n", text(info["layer"]["version"]), text(info["layer"]["path"]));
  if (!info["simulation"].is_null()) fmt::print("simulated: {}\n", text(info["simulation"]));
  if (const Json& simulator = info["simulator"]; !simulator.is_null()) {
    if (const Json& engine = simulator["engine"]; engine.is_null()) {
      row("engine", "none. " + simulator["engine_problem"].get<std::string>());
      row("", "A SYCL program may still bring one, beside its own libsycl.");
      row("device memory", "the host faults on it");
    } else {
      row("engine", fmt::format("{}, {}", text(engine["name"]), text(engine["path"])));
      row("device memory", "the host faults on it, but not while kernels run, and not after every short one");
    }
  }

  int index = 0;
  for (const Json& device : info["devices"]) {
    fmt::print("\ndevice {}: {}, {}\n", index++, text(device["name"]),
               device["integrated"] ? "integrated" : "discrete");
    row("memory", exact_size(device["total"]));
    row("free now", device["free"].is_null() ? "the driver does not tell" : exact_size(device["free"]));
    std::vector<OtherProcess> others;
    for (const Json& process : device["other_processes"])
      others.push_back({process["pid"], process["bytes"]});
    if (!others.empty()) row("other processes", describe(others));
    row("maxMemAllocSize", exact_size(device["max_alloc"]));
    if (device["reported_max"] != device["max_alloc"]) row("reported as", exact_size(device["reported_max"]));
    if (!device["budget"].is_null()) row("budget", exact_size(device["budget"]));
    const char* relaxed = settings.relaxed ? "available, and on" : "available, with --relaxed";
    row("relaxed limits", device["relaxed_limits"] ? relaxed : "not in this driver");
    row("usable", exact_size(device["usable"]));
    const Json& pooled = device["pooled"];
    if (pooled["device"] != "no") {
      row("pooled",
          fmt::format("up to {}; device: {}, shared: {}, host: {}", brief_size(settings.pool_threshold),
                      text(pooled["device"]), text(pooled["shared"]), text(pooled["host"])));
    } else if (const auto launcher = launcher_variable(); launcher && settings.pool == PoolMode::automatic) {
      row("pooled", fmt::format("nothing: {} shows a launcher, whose ranks export memory", *launcher));
    } else {
      row("pooled", "nothing");
    }
  }
}

}  // namespace

int info_command(const Launch& launch, InfoStyle style) {
  try {
    const Json info = describe_setup(launch);
    if (style == InfoStyle::json) {
      fmt::print("{}\n", info.dump(2, ' ', false, Json::error_handler_t::replace));
    } else {
      print_table(info, launch.settings);
    }
    return 0;
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "zemem: {}\n", printable(error.what()));
    return 1;
  }
}

}  // namespace zemem::cli
