#include "simulator/kernels/engine_kernel.hpp"

#include <algorithm>

#include "simulator/instrument/bounds_plan.hpp"
#include "simulator/signals.hpp"

namespace zemem::sim {
namespace {

void refuse_after_fork(const Engine& engine) {
  if (engine.is_lost_to_fork()) throw OpenClError("the engine was opened before this process was forked");
}

}  // namespace

EngineProgram::EngineProgram(Engine& chosen, std::string_view binary, const std::string& options)
    : engine(chosen) {
  const SignalHandlersKept handlers;
  const ProgramSignalsBlocked inherited_by_the_engines_threads;
  handle = engine.opencl.load(binary, options);
}

EngineProgram::~EngineProgram() {
  if (!engine.is_lost_to_fork()) engine.opencl.api->clReleaseProgram(handle);
}

EngineKernel::EngineKernel(std::shared_ptr<const EngineProgram> program, const std::string& name)
    : program_(std::move(program)) {
  refuse_after_fork(program_->engine);
  cl_int result = CL_SUCCESS;
  kernel_ = api().clCreateKernel(program_->handle, name.c_str(), &result);
  check(result, "clCreateKernel");
}

EngineKernel::~EngineKernel() {
  if (!program_->engine.is_lost_to_fork()) api().clReleaseKernel(kernel_);
}

std::uint32_t EngineKernel::query(cl_kernel_work_group_info what) const {
  std::uint64_t value = 0;
  api().clGetKernelWorkGroupInfo(kernel_, program_->engine.opencl.device, what, sizeof value, &value,
                                 nullptr);
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(value, UINT32_MAX));
}

void EngineKernel::launch(std::span<const Parameter> parameters, const Launch& launch,
                          const void* last_argument, bool is_scheduled) const {
  refuse_after_fork(program_->engine);
  std::array<std::size_t, 3> offset{}, global{}, local{};
  cl_uint dimensions = 1;  // as Intel's driver counts them
  for (cl_uint axis = 0; axis < 3; ++axis) {
    offset[axis] = launch.global_offset[axis];
    local[axis] = is_scheduled ? 1 : launch.group_size[axis];
    global[axis] = local[axis] * launch.group_count[axis];
    if (launch.group_size[axis] > 1 || launch.group_count[axis] > 1 || offset[axis] != 0)
      dimensions = axis + 1;
  }
  program_->engine.run([&](cl_command_queue queue) {
    // The arguments belong to the kernel object until the launch has copied them.
    const std::lock_guard hold(lock_);
    const auto count = static_cast<cl_uint>(parameters.size());
    cl_int result = api().clSetKernelArgSVMPointer(kernel_, count, last_argument);
    for (cl_uint index = 0; index < count && result == CL_SUCCESS; ++index)
      result = set_argument(index, parameters[index].kind, launch.arguments[index]);
    if (result != CL_SUCCESS) return result;
    return api().clEnqueueNDRangeKernel(queue, kernel_, dimensions, offset.data(), global.data(),
                                        local.data(), 0, nullptr, nullptr);
  });
}

cl_int EngineKernel::set_argument(cl_uint index, ParameterKind kind, const Argument& argument) const {
  if (kind == ParameterKind::buffer)
    return api().clSetKernelArgSVMPointer(kernel_, index, pointer_to(argument.word()));
  if (kind == ParameterKind::local)
    return api().clSetKernelArg(kernel_, index, argument.local_size + local_padding, nullptr);
  return api().clSetKernelArg(kernel_, index, argument.bytes.size(), argument.bytes.data());
}

}  // namespace zemem::sim
