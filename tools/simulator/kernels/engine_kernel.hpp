// A program and a kernel as the engine has them. These throw OpenClError.
#pragma once

#include "simulator/instrument/launch_data.hpp"
#include "simulator/kernels/engine.hpp"
#include "simulator/work/command.hpp"

namespace zemem::sim {

class EngineProgram {
 public:
  EngineProgram(Engine& chosen, std::string_view binary, const std::string& options);
  EngineProgram(const EngineProgram&) = delete;
  ~EngineProgram();

  Engine& engine;
  cl_program handle;
};

// Any thread may launch it.
class EngineKernel {
 public:
  EngineKernel(std::shared_ptr<const EngineProgram> program, const std::string& name);
  EngineKernel(const EngineKernel&) = delete;
  ~EngineKernel();

  std::uint32_t query(cl_kernel_work_group_info what) const;
  // `last_argument` follows those of the launch. With `is_scheduled`, a group is one of the engine's work
  // items. Returns when the kernel has ended.
  void launch(std::span<const Parameter> parameters, const Launch& launch, const void* last_argument,
              bool is_scheduled) const;

 private:
  const cl_icd_dispatch& api() const { return *program_->engine.opencl.api; }
  cl_int set_argument(cl_uint index, ParameterKind kind, const Argument& argument) const;

  std::shared_ptr<const EngineProgram> program_;
  cl_kernel kernel_;
  mutable std::mutex lock_;
};

}  // namespace zemem::sim
