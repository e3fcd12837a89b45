#include "simulator/kernels/proven_launches.hpp"

#include "simulator/faults/watch.hpp"

namespace zemem::sim {
namespace {

// The checks of a smaller launch cost less than a second build.
constexpr double items_of_large_launch = 1 << 16;

double items_in(const Dimensions& sizes) { return 1.0 * sizes[0] * sizes[1] * sizes[2]; }

}  // namespace

bool ProvenLaunches::prepare(const Launch& launch) {
  const std::lock_guard hold(lock_);
  if (has_failed_) return false;
  try {
    if (!proof_) proof_ = std::make_unique<BoundsProof>(flattened(*source_));
    PointerOrigins origins(launch);
    if (!proof_->holds(launch, [&](ArgumentPointer place) { return origins.of_argument(place).facts; }))
      return false;
    if (unchecked_) return true;
    const ir::Module& module = *source_;
    const Build build =
        build_kernels(settings_, module, module.entry_points, {}, {.order = kernel_checks().order});
    const auto& [name, kernel] = *build.kernels.begin();
    // NOLINTNEXTLINE(modernize-make-unique): it cannot be moved.
    unchecked_.reset(new BuiltKernel{{build.program, name}, kernel});
    return true;
  } catch (const std::runtime_error&) {
    has_failed_ = true;
    return false;
  }
}

const BuiltKernel* ProvenLaunches::kernel_for(const Launch& launch) {
  const double group = items_in(launch.group_size);
  if (!source_ || group * items_in(launch.group_count) < items_of_large_launch || !prepare(launch))
    return nullptr;
  const bool fits =
      unchecked_->rewritten.groups || group <= unchecked_->code.query(CL_KERNEL_WORK_GROUP_SIZE);
  return fits ? unchecked_.get() : nullptr;
}

}  // namespace zemem::sim
