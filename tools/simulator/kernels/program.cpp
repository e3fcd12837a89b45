#include "simulator/kernels/program.hpp"

#include <algorithm>

#include "simulator/faults/watch.hpp"
#include "simulator/instrument/link.hpp"
#include "simulator/kernels/compiler.hpp"
#include "simulator/signals.hpp"

namespace zemem::sim {
namespace {

// Up to here, a second build would cost more than the kernels that nobody asks for.
constexpr std::size_t instructions_of_small_module = 2000;

bool is_small(const ir::Module& module) {
  std::size_t count = 0;
  for (const auto& [id, function] : module.functions) {
    for (const ir::Block& block : function.blocks) count += block.body.size();
  }
  return module.entry_points.size() <= 1 || count <= instructions_of_small_module;
}

bool uses_shared_variable(const ir::Module& module, const ir::EntryPoint& entry) {
  return std::ranges::any_of(ir::reachable_from(module, {entry.function}), [&](ir::Id id) {
    const ir::Instruction* global = module.find_global(id);
    return global != nullptr && ir::is_shared_variable(*global);
  });
}

// With these flags Intel's driver gives every function an address.
bool wants_all_functions(std::string_view flags) {
  return flags.find("-take-global-address") != std::string_view::npos ||
         flags.find("-library-compilation") != std::string_view::npos;
}

}  // namespace

Program::Program(Engine& engine, ir::Module module, std::string_view build_flags)
    : engine_(engine),
      module_(std::move(module)),
      options_(engine_options(engine, build_flags)),
      builds_(module_.entry_points.size()) {
  const bool builds_all = is_small(module_);
  const bool has_shared_variables = std::ranges::any_of(module_.globals(), ir::is_shared_variable);
  std::vector<ir::EntryPoint> first;
  for (const ir::EntryPoint& entry : module_.entry_points) {
    kernels.push_back(ir::signature_of(module_, entry));
    if (builds_all || (has_shared_variables && uses_shared_variable(module_, entry))) first.push_back(entry);
  }
  const std::vector<ir::Symbol> symbols = ir::symbols_of(module_, wants_all_functions(build_flags));
  first_build_ = build_with_checks(first, symbols);
  log = first_build_->log;
  locate(*first_build_, symbols);
  if (first.size() == kernels.size()) module_ = {};
}

Program::Build Program::build(const std::vector<ir::EntryPoint>& entries, std::span<const ir::Symbol> symbols,
                              guards::KernelChecks checks) const {
  if (engine_.is_lost_to_fork())
    throw BuildFailure(
        "The engine was opened before this process was forked, and does not work in the child.");
  const bool is_optimised = options_.find("-cl-opt-disable") == std::string::npos;
  RewrittenModule rewritten = rewrite(module_, entries, symbols, {checks, is_optimised});
  if (rewritten.code.empty()) return {.kernels = std::move(rewritten.kernels)};
  if (const char* dump = getenv("ZEMEM_DUMP")) {
    FILE* file =
        fopen((std::string(dump) + "/" +
               std::to_string(std::hash<std::string>()(entries.empty() ? "" : entries[0].name)) + ".spv")
                  .c_str(),
              "w");
    fwrite(rewritten.code.data(), 4, rewritten.code.size(), file);
    fclose(file);
  }
  Compiled compiled = compile(engine_, {&rewritten.code, 1}, options_);
  try {
    return {std::make_shared<EngineProgram>(engine_, compiled.binary, options_), std::move(rewritten.kernels),
            std::move(compiled.log)};
  } catch (const OpenClError& error) {
    throw BuildFailure(engine_.name + " could not load this module: " + error.what());
  }
}

std::shared_ptr<const Program::Build> Program::build_with_checks(const std::vector<ir::EntryPoint>& entries,
                                                                 std::span<const ir::Symbol> symbols) const {
  const guards::KernelChecks checks = kernel_checks();
  try {
    return std::make_shared<Build>(build(entries, symbols, checks));
  } catch (const BuildFailure& failure) {
    if (!checks.bounds || getenv("ZEMEM_DUMP")) throw;
  }
  Build unchecked = build(entries, symbols, {});
  for (auto& [name, kernel] : unchecked.kernels)
    kernel.unchecked_because = "the engine could not build the checks";
  return std::make_shared<Build>(std::move(unchecked));
}

void Program::locate(const Build& build, std::span<const ir::Symbol> symbols) {
  if (symbols.empty()) return;
  std::vector<Address> addresses(symbols.size());
  try {
    const SignalHandlersKept handlers;
    const ProgramSignalsBlocked inherited_by_the_engines_threads;
    EngineKernel(build.program, ir::locator_name).launch({}, {}, addresses.data(), false);
  } catch (const OpenClError& error) {
    throw BuildFailure(engine_.name + " could not load this module: " + error.what());
  }
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    const ir::Symbol& symbol = symbols[index];
    (symbol.size != 0 ? variables : functions).push_back({symbol.names, {addresses[index], symbol.size}});
  }
}

std::shared_ptr<const KernelCode> Program::make_kernel(std::size_t index) const {
  const KernelSignature& signature = kernels[index];
  LazyBuild& own = builds_[index];
  const std::lock_guard hold(own.lock);
  if (!own.build) {
    own.build = first_build_->kernels.contains(signature.name)
                    ? first_build_
                    : build_with_checks({module_.entry_points[index]}, {});
  }
  const RewrittenKernel& kernel = own.build->kernels.at(signature.name);
  if (!kernel.refusal.empty()) throw Unsupported(kernel.refusal);
  return make_compiled_kernel(own.build->program, signature, kernel);
}

}  // namespace zemem::sim
