#include "simulator/kernels/program.hpp"

#include <algorithm>

#include "simulator/faults/watch.hpp"
#include "simulator/kernels/compiled_kernel.hpp"
#include "simulator/kernels/compiler.hpp"
#include "simulator/signals.hpp"

namespace zemem::sim {
namespace {

// Up to here, a second build would cost more than the kernels that nobody asks for.
constexpr std::size_t instructions_of_small_module = 1000;

bool is_small(const ir::Module& module) {
  std::size_t count = 0;
  for (const auto& [id, function] : module.functions) {
    for (const ir::Block& block : function.blocks) count += block.body.size();
  }
  return module.entry_points.size() <= 1 || count <= instructions_of_small_module;
}

// With these flags Intel's driver gives every function an address.
bool wants_all_functions(std::string_view flags) {
  return flags.find("-take-global-address") != std::string_view::npos ||
         flags.find("-library-compilation") != std::string_view::npos;
}

}  // namespace

Program::Program(Engine& engine, ir::Module module, std::string_view build_flags)
    : settings_{engine, engine_options(engine, build_flags)},
      module_(std::move(module)),
      builds_(module_.entry_points.size()) {
  const bool builds_all = is_small(module_);
  const bool has_shared_variables = std::ranges::any_of(module_.globals(), ir::is_shared_variable);
  std::vector<ir::EntryPoint> first;
  for (const ir::EntryPoint& entry : module_.entry_points) {
    kernels.push_back(ir::signature_of(module_, entry));
    if (builds_all || (has_shared_variables && ir::uses_shared_variable(module_, entry)))
      first.push_back(entry);
  }
  const std::vector<ir::Symbol> symbols = ir::symbols_of(module_, wants_all_functions(build_flags));
  first_build_ = std::make_shared<Build>(build_kernels(settings_, module_, first, symbols, kernel_checks()));
  log = first_build_->log;
  locate(*first_build_, symbols);
  if (first.size() == kernels.size()) module_ = {};
}

void Program::locate(const Build& build, std::span<const ir::Symbol> symbols) {
  if (symbols.empty()) return;
  std::vector<Address> addresses(symbols.size());
  try {
    const SignalHandlersKept handlers;
    const ProgramSignalsBlocked inherited_by_the_engines_threads;
    EngineKernel(build.program, ir::locator_name).launch({}, {}, addresses.data(), false);
  } catch (const OpenClError& error) {
    throw BuildFailure(settings_.engine.name + " could not load this module: " + error.what());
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
                    : std::make_shared<Build>(build_kernels(settings_, module_, {module_.entry_points[index]},
                                                            {}, kernel_checks()));
  }
  const RewrittenKernel& kernel = own.build->kernels.at(signature.name);
  if (!kernel.refusal.empty()) throw Unsupported(kernel.refusal);
  return make_compiled_kernel(settings_, own.build->program, signature, kernel);
}

}  // namespace zemem::sim
