#include "simulator/kernels/compiled_kernel.hpp"

#include <algorithm>
#include <atomic>

#include "simulator/faults/watch.hpp"
#include "simulator/kernels/checked_launch.hpp"
#include "simulator/kernels/group_scheduler.hpp"
#include "simulator/kernels/kernel_services.hpp"
#include "simulator/kernels/lighter_builds.hpp"
#include "simulator/kernels/shadow_checks.hpp"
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
      : built_{{program, own.name}, std::move(rewritten)}, lighter_(settings, built_.rewritten) {
    const ComputeLimits& limits = program->engine.limits;
    const auto& groups = built_.rewritten.groups;
    const auto narrow = [](Bytes size) {
      return static_cast<std::uint32_t>(std::min<Bytes>(size, UINT32_MAX));
    };
    signature = own;
    may_signal = !built_.rewritten.bounds || built_.rewritten.bounds->may_signal;
    const Bytes most_items =
        groups ? largest_frames / groups->frame_size : built_.code.query(CL_KERNEL_WORK_GROUP_SIZE);
    resources = {.max_group_size = std::clamp(narrow(most_items), 1U, limits.group_size),
                 .max_local_memory = limits.local_memory,
                 .sub_group_size = built_.rewritten.sub_group_size,
                 .local_memory = narrow(built_.rewritten.local_memory),
                 .private_memory =
                     groups ? narrow(groups->frame_size) : built_.code.query(CL_KERNEL_PRIVATE_MEM_SIZE)};
  }

  bool run(const Launch& launch, Execution execution) const override {
    if (std::ranges::min(launch.group_count) == 0) return true;
    for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
      const Address pointer = launch.arguments[index].word();
      const bool is_buffer = signature.parameters[index].kind == ParameterKind::buffer && pointer != 0;
      if (is_buffer && !is_resident(launch, pointer, execution.device)) return false;
    }
    bool ran = true;
    assume_unseen_writes();
    state().heap.protection().kernel_starts();
    try {
      const WatchedLaunch watched(launch, execution,
                                  built_.rewritten.bounds ? Checking::bounds : Checking::guards_only);
      const Unlocked unlocked(execution.on_worker);
      run_unlocked(launch, watched);
    } catch (const std::exception& error) {
      // A program that waits for an event would not learn of the fault, and go on with wrong numbers.
      say("kernel " + printable(signature.name) + " did not run: " + error.what());
      ran = false;
    }
    state().heap.protection().kernel_ends();
    assume_unseen_writes();
    return ran;
  }

  std::optional<Bytes> cost(const Launch& /*launch*/) const override { return std::nullopt; }

 private:
  // A kernel that does not mark its writes may write anywhere.
  void assume_unseen_writes() const {
    UnsetBytes& unset = state().heap.unset_bytes();
    if (!built_.rewritten.shadow.marks_writes) unset.mark_written(unset.shadowed());
  }

  void run_unlocked(const Launch& launch, const WatchedLaunch& watched) const {
    if (!built_.rewritten.unchecked_because.empty() && !has_told_.exchange(true))
      observer()->on_unchecked_kernel(signature.name, built_.rewritten.unchecked_because);
    FootprintMaps maps;
    PointerOrigins origins(launch, launch.tag != 0 ? &maps : nullptr);
    std::optional<LaunchFindings> findings;
    if (built_.rewritten.bounds) findings.emplace(launch, watched.fault());
    const std::uint64_t unmarked_groups = launch.tag != 0 ? unmarked_groups_of(launch) : UINT64_MAX;
    const auto run_groups = [&](const BuiltKernel& build, Range groups) {
      const RewrittenKernel& rewritten = build.rewritten;
      KernelServices services(launch);
      LaunchData& data = services.data;
      data.running_groups = groups;
      data.unmarked_groups = unmarked_groups;
      if (rewritten.groups) schedule_groups(data, *rewritten.groups);
      std::optional<CheckedLaunch> bounds;
      std::optional<ShadowChecks> shadow;
      if (rewritten.bounds && findings) bounds.emplace(*rewritten.bounds, origins, *findings, data);
      if (findings && (kernel_checks().race || kernel_checks().init))
        shadow.emplace(launch, rewritten, *findings, data);
      build.code.launch(signature.parameters, launch, &data, rewritten.groups.has_value());
    };
    const BuiltKernel* lighter = lighter_.kernel_for(launch);
    if (lighter != nullptr && built_.rewritten.is_scheduled_to_watch) {
      // In the order of their numbers, because a group may wait for an earlier one.
      const Range unwatched = unwatched_groups_of(launch);
      run_groups(built_, {0, unwatched.base});
      run_groups(*lighter, unwatched);
      run_groups(built_, {unwatched.end(), UINT64_MAX - unwatched.end()});
    } else {
      run_groups(lighter != nullptr ? *lighter : built_, {0, UINT64_MAX});
    }
    if (launch.tag != 0 && built_.rewritten.bounds)
      maps.report(launch, built_.rewritten.bounds->marked_lines);
  }

  BuiltKernel built_;
  mutable LighterBuilds lighter_;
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
