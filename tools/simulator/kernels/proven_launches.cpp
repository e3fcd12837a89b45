#include "simulator/kernels/proven_launches.hpp"

#include "simulator/instrument/binary.hpp"
#include "simulator/kernels/group_scheduler.hpp"

namespace zemem::sim {
namespace {

// The checks of a smaller launch cost less than a second build.
constexpr double items_of_large_launch = 1 << 16;

double items_in(const Dimensions& sizes) { return 1.0 * sizes[0] * sizes[1] * sizes[2]; }

}  // namespace

ir::Module ProvenLaunches::source() const {
  return ir::read_module({reinterpret_cast<const char*>(source_.data()), source_.size() * sizeof source_[0]});
}

bool ProvenLaunches::prepare(const Launch& launch) {
  const std::lock_guard hold(lock_);
  if (has_failed_) return false;
  try {
    if (!proof_) proof_ = std::make_unique<BoundsProof>(flattened(source()));
    PointerOrigins origins(launch);
    if (!proof_->holds(launch, [&](ArgumentPointer place) { return origins.of_argument(place).facts; }))
      return false;
    if (unchecked_) return true;
    const ir::Module module = source();
    const Build build = build_kernels(settings_, module, module.entry_points, {}, {});
    const auto& [name, kernel] = *build.kernels.begin();
    groups_ = kernel.groups;
    unchecked_ = std::make_unique<EngineKernel>(build.program, name);
    return true;
  } catch (const std::runtime_error&) {
    has_failed_ = true;
    return false;
  }
}

bool ProvenLaunches::try_to_run(const Launch& launch, LaunchData data) {
  const double group = items_in(launch.group_size);
  if (source_.empty() || group * items_in(launch.group_count) < items_of_large_launch || !prepare(launch))
    return false;
  if (!groups_ && group > unchecked_->query(CL_KERNEL_WORK_GROUP_SIZE)) return false;
  if (groups_) schedule_groups(data, *groups_);
  unchecked_->launch(launch.code->signature.parameters, launch, &data, groups_.has_value());
  return true;
}

}  // namespace zemem::sim
