#include "simulator/kernels/build.hpp"

#include <algorithm>

#include "simulator/kernels/compiler.hpp"

namespace zemem::sim {
namespace {

Build build_rewritten(const BuildSettings& settings, RewrittenModule rewritten) {
  if (rewritten.code.empty()) return {.kernels = std::move(rewritten.kernels)};
  Compiled compiled = compile(settings.engine, rewritten.code, settings.options);
  try {
    return {std::make_shared<EngineProgram>(settings.engine, compiled.binary, settings.options),
            std::move(rewritten.kernels), std::move(compiled.log)};
  } catch (const OpenClError& error) {
    throw BuildFailure(settings.engine.name + " could not load this module: " + error.what());
  }
}

// An engine keeps each work item's values across a barrier in a buffer of fixed size. A kernel with much
// private memory, as any has without optimisation, is then allowed only small groups.
bool has_small_groups(const Build& build) {
  try {
    return std::ranges::any_of(build.kernels, [&](const auto& kernel) {
      return kernel.second.has_engines_barrier &&
             EngineKernel(build.program, kernel.first).query(CL_KERNEL_WORK_GROUP_SIZE) <
                 build.program->engine.limits.group_size;
    });
  } catch (const OpenClError&) {
    return false;  // zeKernelCreate will fail in the same way, and say so
  }
}

}  // namespace

Build build_exactly(const BuildSettings& settings, const ir::Module& module,
                    const std::vector<ir::EntryPoint>& entries, std::span<const ir::Symbol> symbols,
                    RewriteOptions options) {
  if (settings.engine.is_lost_to_fork())
    throw BuildFailure(
        "The engine was opened before this process was forked, and does not work in the child.");
  options.is_optimised = settings.options.find("-cl-opt-disable") == std::string::npos;
  options.schedules_barriers = !options.is_optimised;
  options.names_local_variables = settings.engine.opencl.platform_name() == "Portable Computing Language";
  Build build = build_rewritten(settings, rewrite(module, entries, symbols, options));
  if (!has_small_groups(build)) return build;
  options.schedules_barriers = true;
  return build_rewritten(settings, rewrite(module, entries, symbols, options));
}

Build build_kernels(const BuildSettings& settings, const ir::Module& module,
                    const std::vector<ir::EntryPoint>& entries, std::span<const ir::Symbol> symbols,
                    guards::KernelChecks checks) {
  try {
    return build_exactly(settings, module, entries, symbols, {checks});
  } catch (const BuildFailure&) {
    if (!checks.bounds) throw;
  }
  Build unchecked = build_exactly(settings, module, entries, symbols, {});
  for (auto& [name, kernel] : unchecked.kernels)
    kernel.unchecked_because = "the engine could not build the checks";
  return unchecked;
}

}  // namespace zemem::sim
