#include "simulator/kernels/lighter_builds.hpp"

#include "simulator/faults/watch.hpp"

namespace zemem::sim {
namespace {

// The checks of a smaller launch cost less than a second build.
constexpr double items_of_large_launch = 1 << 16;

double items_in(const Dimensions& sizes) { return 1.0 * sizes[0] * sizes[1] * sizes[2]; }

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
  const double group = items_in(launch.group_size);
  const BuiltKernel* built =
      source_ && group * items_in(launch.group_count) >= items_of_large_launch ? prepare(launch) : nullptr;
  const bool fits =
      built != nullptr && (built->rewritten.groups || group <= built->code.query(CL_KERNEL_WORK_GROUP_SIZE));
  return fits ? built : nullptr;
}

}  // namespace zemem::sim
