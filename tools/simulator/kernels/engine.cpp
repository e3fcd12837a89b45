#include "simulator/kernels/engine.hpp"

#include <unistd.h>

#include <algorithm>

#include "simulator/kernels/engine_search.hpp"
#include "simulator/kernels/records.hpp"
#include "simulator/signals.hpp"
#include "support/text.hpp"

namespace zemem::sim {
namespace {

ComputeLimits limits_of(const OpenCl& opencl) {
  ComputeLimits limits;
  const auto lower = [](std::uint32_t& limit, std::uint64_t own) {
    limit = static_cast<std::uint32_t>(std::min<std::uint64_t>(limit, own));
  };
  lower(limits.group_size, opencl.value<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE));
  lower(limits.local_memory, opencl.value<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE));
  lower(limits.arguments_size, opencl.value<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE));
  lower(limits.printf_buffer, opencl.value<std::size_t>(CL_DEVICE_PRINTF_BUFFER_SIZE));

  const std::string versions = opencl.text(CL_DEVICE_IL_VERSION);
  for (std::uint32_t minor = 0; minor <= 9; ++minor) {
    if (versions.find("SPIR-V_1." + std::to_string(minor)) != std::string::npos) limits.spirv_minor = minor;
  }
  const std::string extensions = opencl.text(CL_DEVICE_EXTENSIONS);
  limits.half_floats = extensions.find("cl_khr_fp16") != std::string::npos;
  limits.double_floats = extensions.find("cl_khr_fp64") != std::string::npos;
  limits.long_atomics = extensions.find("cl_khr_int64_base_atomics") != std::string::npos;
  return limits;
}

// The compiler's process runs the check, so that an engine which fails never enters the program.
void check_answers(CompilerPool& compilers, const BuildCache& cache) {
  // The number must change with the questions in known_answers.cpp.
  const std::string key = joined_records({"known answers 2", compilers.identity.key});
  std::optional<std::string> wrong = cache.find(key);
  if (!wrong) {
    const CompilerReply reply = compilers.ask({CompilerTask::check_answers, {}, {}});
    if (reply.signal != 0)
      throw OpenClError("it ended with signal " + std::to_string(reply.signal) + " on a small test kernel");
    if (!reply.result) throw OpenClError(std::string(trimmed(reply.log)));
    wrong = reply.result;
    cache.store(key, *wrong);
  }
  if (wrong->empty()) return;
  throw OpenClError("it computes wrongly on this processor, where " + *wrong +
                    ". Install intel-opencl-rt 2025.3 or later");
}

EngineChoice open_first(const EngineSettings& settings) {
  const std::string& setting = settings.choice;
  const BuildCache cache(settings.cache_folder.value_or(default_cache_folder()), settings.cache_size);
  std::string refusals;
  for (const auto& library : engine_candidates(setting)) {
    try {
      auto compilers = std::make_unique<CompilerPool>(EngineIdentity(library));
      check_answers(*compilers, cache);
      const SignalHandlersKept handlers;
      const ProgramSignalsBlocked inherited_by_the_engines_threads;
      return {new Engine(library, std::move(compilers), cache)};
    } catch (const std::runtime_error& error) {
      refusals += " Tried " + printable(library.native()) + ": " + printable(error.what()) + '.';
    }
  }
  const std::string cause = setting.empty()
                                ? "none was found"
                                : std::string(engine_variable) + '=' + printable(setting) + " gives none";
  return {nullptr, "Kernels need an OpenCL engine for the CPU, and " + cause +
                       ". Install Intel's CPU runtime (conda-forge's intel-opencl-rt, or oneAPI's) or PoCL 7 "
                       "(conda-forge's pocl-cpu), and activate its environment or name it in " +
                       engine_variable + '.' + refusals};
}

}  // namespace

Engine::Engine(const std::string& library, std::unique_ptr<CompilerPool> own_compilers, BuildCache built)
    : opencl(library),
      path(library),
      name(opencl.platform_name() + ' ' + opencl.text(CL_DRIVER_VERSION)),
      limits(limits_of(opencl)),
      compilers(std::move(own_compilers)),
      cache(std::move(built)),
      process_(getpid()) {}

bool Engine::is_lost_to_fork() const { return getpid() != process_; }

cl_command_queue Engine::take_queue() {
  const std::lock_guard hold(lock_);
  if (idle_queues_.empty()) {
    cl_int result = CL_SUCCESS;
    cl_command_queue queue =
        opencl.api->clCreateCommandQueueWithProperties(opencl.context, opencl.device, nullptr, &result);
    check(result, "clCreateCommandQueueWithProperties");
    return queue;
  }
  cl_command_queue queue = idle_queues_.back();
  idle_queues_.pop_back();
  return queue;
}

void Engine::give_back(cl_command_queue queue) {
  const std::lock_guard hold(lock_);
  idle_queues_.push_back(queue);
}

const EngineChoice& choose_engine(const EngineSettings& settings) {
  static const auto* const choice = new EngineChoice(open_first(settings));
  return *choice;
}

}  // namespace zemem::sim
