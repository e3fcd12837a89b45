// What any rewritten kernel may ask of the simulator, on the engine's threads.
#pragma once

#include "simulator/instrument/launch_data.hpp"
#include "simulator/work/command.hpp"

namespace zemem::sim {

// A launch's LaunchData, without the parts for scheduling and checks.
class KernelServices {
 public:
  explicit KernelServices(const Launch& launch);
  KernelServices(const KernelServices&) = delete;

  LaunchData data{};

 private:
  std::vector<Bytes> local_sizes_;
};

// Whether it is on this thread's stack or in its frames. An engine keeps private memory there, and may keep
// local memory there too.
bool is_threads_own(Address address);

}  // namespace zemem::sim
