#include "simulator/kernels/compiled_kernel.hpp"

#include <algorithm>
#include <atomic>

#include "simulator/faults/watch.hpp"
#include "simulator/kernels/checked_launch.hpp"
#include "simulator/kernels/group_scheduler.hpp"
#include "simulator/kernels/kernel_services.hpp"
#include "simulator/kernels/proven_launches.hpp"
#include "simulator/state.hpp"
#include "support/text.hpp"

namespace zemem::sim {
namespace {

// Of one scheduled group together. Each of the engine's threads has such a group.
constexpr Bytes largest_frames = 1 * GiB;

class CompiledKernel : public KernelCode {
 public:
  CompiledKernel(const BuildSettings& settings, const std::shared_ptr<const EngineProgram>& program,
                 const KernelSignature& own, RewrittenKernel rewritten)
      : kernel_(program, own.name),
        rewritten_(std::move(rewritten)),
        proven_(settings, std::move(rewritten_.source)) {
    const ComputeLimits& limits = program->engine.limits;
    const auto& groups = rewritten_.groups;
    const auto narrow = [](Bytes size) {
      return static_cast<std::uint32_t>(std::min<Bytes>(size, UINT32_MAX));
    };
    signature = own;
    const Bytes most_items =
        groups ? largest_frames / groups->frame_size : kernel_.query(CL_KERNEL_WORK_GROUP_SIZE);
    resources = {
        .max_group_size = std::clamp(narrow(most_items), 1U, limits.group_size),
        .max_local_memory = limits.local_memory,
        .sub_group_size = rewritten_.sub_group_size,
        .local_memory = narrow(rewritten_.local_memory),
        .private_memory = groups ? narrow(groups->frame_size) : kernel_.query(CL_KERNEL_PRIVATE_MEM_SIZE)};
  }

  bool run(const Launch& launch, Execution execution) const override {
    if (std::ranges::min(launch.group_count) == 0) return true;
    for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
      const Address pointer = launch.arguments[index].word();
      const bool is_buffer = signature.parameters[index].kind == ParameterKind::buffer && pointer != 0;
      if (is_buffer && !is_resident(launch, pointer, execution.device)) return false;
    }
    bool ran = true;
    state().heap.protection().kernel_starts();
    try {
      const WatchedLaunch watched(launch, execution,
                                  rewritten_.bounds ? Checking::bounds : Checking::guards_only);
      const Unlocked unlocked(execution.on_worker);
      run_unlocked(launch, watched);
    } catch (const std::exception& error) {
      // A program that waits for an event would not learn of the fault, and go on with wrong numbers.
      say("kernel " + printable(signature.name) + " did not run: " + error.what());
      ran = false;
    }
    state().heap.protection().kernel_ends();
    return ran;
  }

  std::optional<Bytes> cost(const Launch& /*launch*/) const override { return std::nullopt; }

 private:
  void run_unlocked(const Launch& launch, const WatchedLaunch& watched) const {
    if (!rewritten_.unchecked_because.empty() && !has_told_.exchange(true))
      observer()->on_unchecked_kernel(signature.name, rewritten_.unchecked_because);
    KernelServices services(launch);
    LaunchData& data = services.data;
    if (proven_.try_to_run(launch, data)) return;
    if (rewritten_.groups) schedule_groups(data, *rewritten_.groups);
    std::optional<CheckedLaunch> checks;
    if (rewritten_.bounds) checks.emplace(launch, *rewritten_.bounds, watched.fault(), data);
    kernel_.launch(signature.parameters, launch, &data, rewritten_.groups.has_value());
  }

  EngineKernel kernel_;
  RewrittenKernel rewritten_;
  mutable ProvenLaunches proven_;
  mutable std::atomic<bool> has_told_{false};
};

}  // namespace

std::shared_ptr<const KernelCode> make_compiled_kernel(const BuildSettings& settings,
                                                       const std::shared_ptr<const EngineProgram>& program,
                                                       const KernelSignature& signature,
                                                       RewrittenKernel rewritten) {
  return std::make_shared<CompiledKernel>(settings, program, signature, std::move(rewritten));
}

}  // namespace zemem::sim
