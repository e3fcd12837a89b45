// Runs the passes in their order, to turn some of a module's kernels into what an engine builds.
#pragma once

#include "simulator/instrument/bounds_plan.hpp"
#include "simulator/instrument/group_steps.hpp"
#include "simulator/instrument/interface.hpp"
#include "simulator/instrument/shadow_plan.hpp"

namespace zemem::sim {

// What a kernel gets that names no size. XLA's reductions expect it, and Intel's GPUs all have it.
inline constexpr std::uint32_t usual_sub_group_size = 32;

struct RewriteOptions {
  guards::KernelChecks checks;
  bool is_optimised = true;            // by the engine
  bool schedules_barriers = false;     // also in a kernel that the engine could run itself
  bool names_local_variables = false;  // as PoCL needs; see repairs.hpp
  // For the second build of a kernel whose first build runs the watched groups. It does not check local
  // memory.
  bool runs_unwatched_groups = false;
};

// Each has one more parameter than its signature, for its LaunchData.
struct RewrittenKernel {
  std::string refusal;  // why it cannot run; the rest then means nothing
  std::uint32_t sub_group_size = 0;
  Bytes local_memory = 0;           // of its own variables
  std::optional<GroupPlan> groups;  // if the simulator schedules its work items
  bool has_engines_barrier = false;
  bool is_scheduled_to_watch = false;  // the engine could run the groups that are not watched
  std::optional<BoundsPlan> bounds;
  ShadowPlan shadow;
  std::string unchecked_because;  // if all or some of its code lacks the checks that were asked for
  // A module with only this kernel as it came, if a second build could run in its place. For a BoundsProof.
  std::shared_ptr<const ir::Module> source;
};

struct RewrittenModule {
  SpirvWords code;  // empty if there is nothing to build
  std::map<std::string, RewrittenKernel> kernels;
};

// With symbols, the code also has their locator. Throws BuildFailure.
RewrittenModule rewrite(const ir::Module& source, std::vector<ir::EntryPoint> kernels,
                        std::span<const ir::Symbol> symbols, RewriteOptions options);

// A module with one kernel, as the bounds pass would get it.
ir::Module flattened(ir::Module module);

}  // namespace zemem::sim
