// The ZEMEM_SIM_ variables.
#pragma once

#include <level_zero/ze_api.h>

#include <string>
#include <string_view>
#include <vector>

#include "frameworks/framework.hpp"
#include "simulator/kernels/engine_settings.hpp"
#include "support/units.hpp"

namespace zemem::sim {

// Prints a line of the simulator's own on stderr.
void say(const std::string& message);

// `unreported` takes blocking frees and reports no policy, as Intel's driver of 2022 does.
enum class FreePolicies { both, blocking, defer, none, unreported };

// FUNCTION or FUNCTION:NUMBER
struct NamedCall {
  std::string_view name;  // empty for none
  std::uint64_t number = 0;
  std::uint64_t calls = 0;  // since it was set
};

// The functions that a NamedCall can name.
std::vector<std::string_view> injectable_functions();

// A process that is said to hold memory on each device.
struct OtherProcess {
  std::uint32_t id = 0;
  Bytes bytes = 0;
};

struct Config {
  Bytes max_alloc_size = 4294959104;
  Bytes total = 16 * GiB;
  Bytes host_total = 64 * GiB;
  std::uint64_t max_allocations = UINT64_MAX;
  std::uint64_t devices = 1;
  std::uint64_t sub_devices = 0;
  Bytes alignment = 0;  // 0 honours the request
  std::uint64_t fail_alloc = 0;
  std::uint64_t fail_call = 0;
  NamedCall fail_function;
  ze_result_t fail_result = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  NamedCall slow_function;
  std::vector<OtherProcess> other_processes;
  std::uint64_t overlap_at = 0;
  std::uint64_t delay_microseconds = 0;
  std::uint64_t intel_build = 0;  // see intel_builds.hpp
  FreePolicies free_policies = FreePolicies::both;
  std::optional<IpVersion> ip_version;  // none leaves it to the libraries in the process
  EngineSettings engine;
  bool integrated = false;
  bool npu = false;
  bool overcommit = false;
  bool relaxed_limits = true;
  bool one_engine = false;
  bool residency = false;
  bool peer_access = true;
  bool tells_sizes = true;
  bool same_addresses = false;
  bool ipc_offsets = true;
  bool usm_pools = false;  // see memory/usm_pools.hpp

  bool is_integrated() const { return integrated || npu; }

  // Both print what is wrong on stderr and return false for a bad value.
  bool set(std::string_view variable, std::string_view value);
  bool read_environment();
};

}  // namespace zemem::sim
