// The OpenCL engine that runs this process's kernels. It is opened on first use, and never closed.
//
// Opening takes long and takes the dynamic linker's lock, so none of this is called under the simulator's.
#pragma once

#include <array>
#include <mutex>

#include "simulator/kernels/build_cache.hpp"
#include "simulator/kernels/compiler_pool.hpp"
#include "simulator/kernels/engine_settings.hpp"
#include "simulator/kernels/opencl.hpp"
#include "support/units.hpp"

namespace zemem::sim {

// An engine's limits, cut down to those of Intel's GPUs, so that what runs here also fits there. With no
// engine the device reports these values.
struct ComputeLimits {
  std::uint32_t group_size = 1024;
  std::uint32_t local_memory = 128 * KiB;
  std::vector<std::uint32_t> sub_group_sizes{8, 16, 32};
  std::uint32_t arguments_size = 2048;
  std::uint32_t printf_buffer = 1 * MiB;
  std::uint32_t spirv_minor = 2;
  bool half_floats = true;
  bool double_floats = true;
  bool long_atomics = true;
};

class Engine {
 public:
  // Throws OpenClError.
  Engine(const std::string& library, std::unique_ptr<CompilerPool> own_compilers, BuildCache built);

  // Enqueues on a queue that no other thread is using, and waits. Throws OpenClError.
  template <typename Enqueue>
  void run(Enqueue enqueue) {
    cl_command_queue queue = take_queue();
    const cl_int enqueued = enqueue(queue);
    const cl_int finished = opencl.api->clFinish(queue);
    give_back(queue);
    check(enqueued, "clEnqueueNDRangeKernel");
    check(finished, "clFinish");
  }

  // The engine's threads do not exist in a forked child.
  bool is_lost_to_fork() const;

  const OpenCl opencl;
  const std::string path;
  const std::string name;
  const ComputeLimits limits;
  const std::unique_ptr<CompilerPool> compilers;
  const BuildCache cache;

 private:
  cl_command_queue take_queue();
  void give_back(cl_command_queue queue);

  int process_;
  std::mutex lock_;
  std::vector<cl_command_queue> idle_queues_;
};

struct EngineChoice {
  Engine* engine = nullptr;
  std::string problem;  // if there is none: why, and what to install
};

// Only the first call reads the settings.
const EngineChoice& choose_engine(const EngineSettings& settings);

}  // namespace zemem::sim
