#include "simulator/kernels/program.hpp"

#include <algorithm>

#include "simulator/faults/watch.hpp"
#include "simulator/kernels/compiler.hpp"
#include "simulator/kernels/spirv_rewrite.hpp"
#include "simulator/signals.hpp"
#include "simulator/state.hpp"
#include "support/text.hpp"

namespace zemem::sim {
namespace {

std::string locator_name(std::size_t input) { return "zemem_locate_globals_" + std::to_string(input); }

// One of the engine's kernel objects. Any thread may launch it.
class EngineKernel {
 public:
  EngineKernel(Engine& engine, cl_program program, const std::string& name) : engine_(engine) {
    cl_int result = CL_SUCCESS;
    kernel_ = api().clCreateKernel(program, name.c_str(), &result);
    check(result, "clCreateKernel");
  }
  EngineKernel(const EngineKernel&) = delete;
  ~EngineKernel() {
    if (!engine_.is_lost_to_fork()) api().clReleaseKernel(kernel_);
  }

  KernelResources resources(const KernelSignature& signature) const {
    const auto ask = [&](cl_kernel_work_group_info query) {
      std::uint64_t value = 0;
      api().clGetKernelWorkGroupInfo(kernel_, engine_.opencl.device, query, sizeof value, &value, nullptr);
      return static_cast<std::uint32_t>(std::min<std::uint64_t>(value, UINT32_MAX));
    };
    const ComputeLimits& limits = engine_.limits;
    const std::uint32_t group_size = std::clamp(ask(CL_KERNEL_WORK_GROUP_SIZE), 1U, limits.group_size);
    std::size_t sub_group_size = signature.required_sub_group_size;
    if (const std::size_t group = group_size; sub_group_size == 0) {
      api().clGetKernelSubGroupInfo(kernel_, engine_.opencl.device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                                    sizeof group, &group, sizeof sub_group_size, &sub_group_size, nullptr);
    }
    return {.max_group_size = group_size,
            .max_local_memory = limits.local_memory,
            .sub_group_size = std::max(static_cast<std::uint32_t>(sub_group_size), 1U),
            .local_memory = ask(CL_KERNEL_LOCAL_MEM_SIZE),
            .private_memory = ask(CL_KERNEL_PRIVATE_MEM_SIZE)};
  }

  // Returns when the kernel has ended. Throws OpenClError.
  void launch(std::span<const Parameter> parameters, const Launch& launch) const {
    if (engine_.is_lost_to_fork()) throw OpenClError("the engine was opened before this process was forked");
    std::array<std::size_t, 3> offset{}, global{}, local{};
    cl_uint dimensions = 1;  // as Intel's driver counts them
    for (cl_uint axis = 0; axis < 3; ++axis) {
      offset[axis] = launch.global_offset[axis];
      local[axis] = launch.group_size[axis];
      global[axis] = local[axis] * launch.group_count[axis];
      if (global[axis] > 1 || offset[axis] != 0) dimensions = axis + 1;
    }
    engine_.run([&](cl_command_queue queue) {
      // The arguments belong to the kernel object until the launch has copied them.
      const std::lock_guard hold(lock_);
      for (cl_uint index = 0; index < parameters.size(); ++index) {
        const cl_int result = set_argument(index, parameters[index].kind, launch.arguments[index]);
        if (result != CL_SUCCESS) return result;
      }
      return api().clEnqueueNDRangeKernel(queue, kernel_, dimensions, offset.data(), global.data(),
                                          local.data(), 0, nullptr, nullptr);
    });
  }

 private:
  const cl_icd_dispatch& api() const { return *engine_.opencl.api; }

  cl_int set_argument(cl_uint index, ParameterKind kind, const Argument& argument) const {
    if (kind == ParameterKind::buffer)
      return api().clSetKernelArgSVMPointer(kernel_, index, pointer_to(argument.word()));
    // OpenCL refuses local memory of no bytes, and Level Zero does not.
    if (kind == ParameterKind::local)
      return api().clSetKernelArg(kernel_, index, std::max<Bytes>(argument.local_size, 1), nullptr);
    return api().clSetKernelArg(kernel_, index, argument.bytes.size(), argument.bytes.data());
  }

  Engine& engine_;
  cl_kernel kernel_;
  mutable std::mutex lock_;
};

class CompiledKernel : public KernelCode {
 public:
  CompiledKernel(std::shared_ptr<const Program> owner, cl_program program, const KernelSignature& own)
      : owner_(std::move(owner)), kernel_(owner_->engine, program, own.name) {
    signature = own;
    resources = kernel_.resources(own);
  }

  bool run(const Launch& launch, Execution execution) const override {
    if (std::ranges::min(launch.group_count) == 0) return true;
    for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
      const Address pointer = launch.arguments[index].word();
      const bool is_buffer = signature.parameters[index].kind == ParameterKind::buffer && pointer != 0;
      if (is_buffer && !is_resident(launch, pointer, execution.device)) return false;
    }
    bool ran = true;
    state().heap.protection().kernel_starts();
    try {
      const WatchedLaunch watched(launch, execution, Checking::guards_only);
      const Unlocked unlocked(execution.on_worker);
      kernel_.launch(signature.parameters, launch);
    } catch (const std::exception& error) {
      // A program that waits for an event would not learn of the fault, and go on with wrong numbers.
      say("kernel " + printable(signature.name) + " did not run: " + error.what());
      ran = false;
    }
    state().heap.protection().kernel_ends();
    return ran;
  }

  std::optional<Bytes> cost(const Launch& /*launch*/) const override { return std::nullopt; }

 private:
  std::shared_ptr<const Program> owner_;
  EngineKernel kernel_;
};

}  // namespace

Program::Program(Engine& chosen, std::span<const SpirvModule> inputs, std::string_view build_flags)
    : engine(chosen) {
  if (engine.is_lost_to_fork()) {
    throw BuildFailure(
        "The engine was opened before this process was forked, and does not work in the child.");
  }
  std::vector<SpirvWords> code;
  for (const SpirvModule& input : inputs) {
    code.push_back(input.globals.empty() ? input.words
                                         : with_global_locator(input, locator_name(code.size())));
    kernels.insert(kernels.end(), input.kernels.begin(), input.kernels.end());
  }
  const std::string options = engine_options(engine, build_flags);
  Compiled compiled = compile(engine, code, options);
  log = std::move(compiled.log);
  try {
    const SignalHandlersKept handlers;
    const ProgramSignalsBlocked inherited_by_the_engines_threads;
    program_ = engine.opencl.load(compiled.binary, options);
    for (std::size_t index = 0; index < inputs.size(); ++index)
      locate_globals(inputs[index], locator_name(index));
  } catch (const OpenClError& error) {
    if (program_ != nullptr) engine.opencl.api->clReleaseProgram(program_);
    throw BuildFailure(engine.name + " could not load this module: " + error.what());
  }
}

Program::~Program() {
  if (!engine.is_lost_to_fork()) engine.opencl.api->clReleaseProgram(program_);
}

void Program::locate_globals(const SpirvModule& input, const std::string& locator) {
  if (input.globals.empty()) return;
  std::vector<Address> addresses(input.globals.size());
  const Address array = address_of(addresses.data());
  const auto bytes = std::as_bytes(std::span(&array, 1));
  const Parameter buffer{ParameterKind::buffer, sizeof array};
  EngineKernel(engine, program_, locator)
      .launch({&buffer, 1}, {.arguments = {{{bytes.begin(), bytes.end()}}}});
  for (std::size_t index = 0; index < addresses.size(); ++index) {
    globals.push_back({input.globals[index].names, {addresses[index], input.globals[index].size}});
  }
}

std::shared_ptr<const KernelCode> Program::make_kernel(const KernelSignature& signature) const {
  if (engine.is_lost_to_fork()) throw OpenClError("the engine was opened before this process was forked");
  return std::make_shared<CompiledKernel>(shared_from_this(), program_, signature);
}

}  // namespace zemem::sim
