#include "simulator/config.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>

#include "simulator/kernels/engine_search.hpp"
#include "support/preload_facts.hpp"
#include "support/text.hpp"

namespace zemem::sim {
namespace {

constexpr std::string_view variable_prefix = "ZEMEM_SIM_";

template <auto member>
void read_size(Config& config, std::string_view text) {
  config.*member = parse_size(text);
}

template <auto member, std::uint64_t least = 0, std::uint64_t most = UINT64_MAX>
void read_count(Config& config, std::string_view text) {
  const std::uint64_t count = parse_count(text);
  if (count < least || count > most) {
    throw BadValue("it is not from " + std::to_string(least) + " to " + std::to_string(most));
  }
  config.*member = count;
}

template <auto member>
void read_switch(Config& config, std::string_view text) {
  constexpr std::array words{"0", "1", "off", "on", "false", "true", "no", "yes"};
  const auto* word = std::find(words.begin(), words.end(), lowercase(text));
  if (word == words.end()) throw BadValue("it is not 1/0, on/off, true/false or yes/no");
  config.*member = (word - words.begin()) % 2 == 1;
}

void read_alignment(Config& config, std::string_view text) {
  const Bytes alignment = parse_size(text);
  if (!std::has_single_bit(alignment) || alignment < 512 || alignment > 2 * MiB) {
    throw BadValue("it is not a power of two from 512 to 2MiB");
  }
  config.alignment = alignment;
}

void read_policies(Config& config, std::string_view text) {
  constexpr std::array words{"both", "blocking", "defer", "none", "unreported"};
  const auto* word = std::find(words.begin(), words.end(), lowercase(text));
  if (word == words.end()) throw BadValue("it is not both, blocking, defer, none or unreported");
  config.free_policies = static_cast<FreePolicies>(word - words.begin());
}

// The two sides of a colon. The second is empty if there is none.
std::pair<std::string_view, std::string_view> split_at_colon(std::string_view text) {
  const std::size_t colon = std::min(text.find(':'), text.size());
  return {trimmed(text.substr(0, colon)), trimmed(text.substr(std::min(colon + 1, text.size())))};
}

template <auto member>
void read_named_call(Config& config, std::string_view text) {
  const auto [name, number] = split_at_colon(text);
  config.*member = {};
  std::string names = "none";
  for (const std::string_view function : injectable_functions()) {
    if (lowercase(function) == lowercase(name))
      config.*member = {function, number.empty() ? 0 : parse_count(number)};
    names.append(" ").append(function);
  }
  if ((config.*member).name.empty() && lowercase(name) != "none")
    throw BadValue("it is not one of: " + names);
}

void read_result(Config& config, std::string_view text) {
  constexpr std::array words{"out-of-device-memory", "out-of-host-memory", "device-lost"};
  constexpr std::array results{ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
                               ZE_RESULT_ERROR_DEVICE_LOST};
  const auto* word = std::find(words.begin(), words.end(), lowercase(text));
  if (word == words.end())
    throw BadValue("it is not out-of-device-memory, out-of-host-memory or device-lost");
  config.fail_result = results.at(word - words.begin());
}

void read_processes(Config& config, std::string_view text) {
  config.other_processes.clear();
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    const auto [id, size] = split_at_colon(text.substr(start, end - start));
    if (size.empty() || parse_count(id) > INT32_MAX || parse_size(size) > Bytes{1} << 48)
      throw BadValue("it is not a list of PID:SIZE, such as 4242:12GiB,77:1GiB");
    config.other_processes.push_back({static_cast<std::uint32_t>(parse_count(id)), parse_size(size)});
    start = end + 1;
  }
}

void read_ip_version(Config& config, std::string_view text) {
  const std::string word = lowercase(text);
  if (word == "auto" || word == "none") {
    config.ip_version = word == "auto" ? std::nullopt : std::optional(IpVersion{});
    return;
  }
  constexpr std::array<std::uint64_t, 3> largest{1023, 255, 63};
  std::array<std::uint32_t, 3> parts{};
  std::size_t start = 0;
  for (std::size_t index = 0; index < parts.size() && start <= text.size(); ++index) {
    const std::size_t end = std::min(text.find('.', start), text.size());
    const std::uint64_t part = parse_count(text.substr(start, end - start));
    if (part > largest.at(index)) break;
    parts.at(index) = static_cast<std::uint32_t>(part);
    start = end + 1;
  }
  if (start <= text.size()) throw BadValue("it is not auto, none, or a version up to 1023.255.63");
  config.ip_version = {parts[0], parts[1], parts[2]};
}

void read_engine(Config& config, std::string_view text) { config.engine.choice = text; }

void read_cache(Config& config, std::string_view text) {
  config.engine.cache_folder = cache_folder_from(text);
}

void read_cache_size(Config& config, std::string_view text) { config.engine.cache_size = parse_size(text); }

struct Variable {
  std::string_view name;
  void (*read)(Config&, std::string_view);
};

constexpr std::array variables{
    Variable{"ENGINE", read_engine},
    Variable{"CACHE", read_cache},
    Variable{"CACHE_SIZE", read_cache_size},
    Variable{"IP_VERSION", read_ip_version},
    Variable{"MAX_ALLOC_SIZE", read_size<&Config::max_alloc_size>},
    Variable{"TOTAL", read_size<&Config::total>},
    Variable{"HOST_TOTAL", read_size<&Config::host_total>},
    Variable{"MAX_ALLOCATIONS", read_count<&Config::max_allocations>},
    Variable{"DEVICES", read_count<&Config::devices, 1, 8>},
    Variable{"SUB_DEVICES", read_count<&Config::sub_devices, 0, 4>},
    Variable{"ALIGNMENT", read_alignment},
    Variable{"FAIL_ALLOC", read_count<&Config::fail_alloc>},
    Variable{"FAIL_CALL", read_count<&Config::fail_call>},
    Variable{"FAIL_FUNCTION", read_named_call<&Config::fail_function>},
    Variable{"FAIL_RESULT", read_result},
    Variable{"SLOW_FUNCTION", read_named_call<&Config::slow_function>},
    Variable{"OTHER_PROCESSES", read_processes},
    Variable{"TELLS_SIZES", read_switch<&Config::tells_sizes>},
    Variable{"PEER_ACCESS", read_switch<&Config::peer_access>},
    Variable{"OVERLAP_AT", read_count<&Config::overlap_at>},
    Variable{"DELAY", read_count<&Config::delay_microseconds, 0, 60'000'000>},
    Variable{"FREE_POLICIES", read_policies},
    Variable{"INTEGRATED", read_switch<&Config::integrated>},
    Variable{"NPU", read_switch<&Config::npu>},
    Variable{"OVERCOMMIT", read_switch<&Config::overcommit>},
    Variable{"RELAXED_LIMITS", read_switch<&Config::relaxed_limits>},
    Variable{"ONE_ENGINE", read_switch<&Config::one_engine>},
    Variable{"RESIDENCY", read_switch<&Config::residency>},
    Variable{"SAME_ADDRESSES", read_switch<&Config::same_addresses>},
    Variable{"INTEL_BUILD", read_count<&Config::intel_build, 0, 999'999>},
    Variable{"IPC_OFFSETS", read_switch<&Config::ipc_offsets>},
    Variable{"USM_POOLS", read_switch<&Config::usm_pools>},
};

}  // namespace

void say(const std::string& message) { write_to_stderr("zemem simulator: " + message + '\n'); }

bool Config::set(std::string_view variable, std::string_view value) {
  std::string names;
  for (const auto& [name, read] : variables) {
    names.append(" ").append(name);
    if (!variable.starts_with(variable_prefix) || variable.substr(variable_prefix.size()) != name) continue;
    try {
      if (!trimmed(value).empty()) read(*this, trimmed(value));
      return true;
    } catch (const BadValue& error) {
      say("bad value '" + printable(value) + "' for " + printable(variable) + ": " + error.what());
      return false;
    }
  }
  say(printable(variable) + " is not a setting. After ZEMEM_SIM_ comes one of:" + names);
  return false;
}

bool Config::read_environment() {
  bool good = true;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (text.starts_with(variable_prefix)) good &= set(text.substr(0, equals), text.substr(equals + 1));
  }
  return good;
}

}  // namespace zemem::sim
