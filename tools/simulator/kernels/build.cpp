#include "simulator/kernels/build.hpp"

#include "simulator/kernels/compiler.hpp"

namespace zemem::sim {
namespace {

Build build_rewritten(const BuildSettings& settings, RewrittenModule rewritten) {
  if (rewritten.code.empty()) return {.kernels = std::move(rewritten.kernels)};
  if (const char* dump = getenv("ZEMEM_DUMP")) {
    const std::string name = rewritten.kernels.empty() ? "" : rewritten.kernels.begin()->first;
    FILE* file = fopen(
        (std::string(dump) + "/" + std::to_string(std::hash<std::string>()(name)) + ".spv").c_str(), "w");
    fwrite(rewritten.code.data(), 4, rewritten.code.size(), file);
    fclose(file);
  }
  Compiled compiled = compile(settings.engine, rewritten.code, settings.options);
  try {
    return {std::make_shared<EngineProgram>(settings.engine, compiled.binary, settings.options),
            std::move(rewritten.kernels), std::move(compiled.log)};
  } catch (const OpenClError& error) {
    throw BuildFailure(settings.engine.name + " could not load this module: " + error.what());
  }
}

}  // namespace

Build build_kernels(const BuildSettings& settings, const ir::Module& module,
                    const std::vector<ir::EntryPoint>& entries, std::span<const ir::Symbol> symbols,
                    guards::KernelChecks checks) {
  if (settings.engine.is_lost_to_fork())
    throw BuildFailure(
        "The engine was opened before this process was forked, and does not work in the child.");
  const bool is_optimised = settings.options.find("-cl-opt-disable") == std::string::npos;
  try {
    return build_rewritten(settings, rewrite(module, entries, symbols, {checks, is_optimised}));
  } catch (const BuildFailure&) {
    if (!checks.bounds || getenv("ZEMEM_DUMP")) throw;
  }
  Build unchecked =
      build_rewritten(settings, rewrite(module, entries, symbols, {.is_optimised = is_optimised}));
  for (auto& [name, kernel] : unchecked.kernels)
    kernel.unchecked_because = "the engine could not build the checks";
  return unchecked;
}

}  // namespace zemem::sim
