#include "simulator/kernels/lighter_builds.hpp"

#include "simulator/faults/watch.hpp"

namespace zemem::sim {
namespace {

// The checks of a smaller launch cost less than a second build.
constexpr double items_of_large_launch = 1 << 16;

}  // namespace

const BuiltKernel* LighterBuilds::prepare(const Launch& launch) {
  const std::lock_guard hold(lock_);
  if (has_failed_) return nullptr;
  try {
    if (!proof_) proof_ = std::make_unique<BoundsProof>(flattened(*source_));
    PointerOrigins origins(launch);
    guards::KernelChecks checks = kernel_checks();
    checks.bounds =
        !proof_->holds(launch, [&](ArgumentPointer place) { return origins.of_argument(place).facts; });
    std::unique_ptr<BuiltKernel>& built = checks.bounds ? unproven_ : proven_;
    if (built || (checks.bounds && !runs_unwatched_groups_)) return built.get();
    const Build build = build_exactly(settings_, *source_, source_->entry_points, {},
                                      {.checks = checks, .runs_unwatched_groups = runs_unwatched_groups_});
    const auto& [name, kernel] = *build.kernels.begin();
    if (!kernel.refusal.empty()) throw BuildFailure(kernel.refusal);
    // NOLINTNEXTLINE(modernize-make-unique): it cannot be moved.
    built.reset(new BuiltKernel{{build.program, name}, kernel});
    return built.get();
  } catch (const std::runtime_error&) {
    has_failed_ = true;
    return nullptr;
  }
}

const BuiltKernel* LighterBuilds::kernel_for(const Launch& launch) {
  const BuiltKernel* built = source_ && launch.items() >= items_of_large_launch ? prepare(launch) : nullptr;
  const bool fits =
      built != nullptr &&
      (built->rewritten.groups || launch.items_in_group() <= built->code.query(CL_KERNEL_WORK_GROUP_SIZE));
  return fits ? built : nullptr;
}

}  // namespace zemem::sim
