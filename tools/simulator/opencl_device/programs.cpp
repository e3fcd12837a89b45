// Programs and their kernels, which can be built and asked about, but not launched.
#include <algorithm>

#include "simulator/instrument/binary.hpp"
#include "simulator/instrument/interface.hpp"
#include "simulator/kernels/native_binary.hpp"
#include "simulator/opencl_device/front_end.hpp"
#include "simulator/opencl_device/objects.hpp"

namespace zemem::sim::opencl_device {
namespace {

struct ClProgram : CountedObject {
  std::vector<cl_device_id> devices;
  std::string source;  // empty if it was made from a binary
  std::string binary;
  std::string log;
  std::vector<KernelSignature> kernels;
  cl_build_status status = CL_BUILD_NONE;
};

struct ClKernel : CountedObject {
  cl_program program;  // it holds a reference
  KernelSignature signature;

  ~ClKernel() { release<ClProgram>(program); }
};

cl_program create_from_source(cl_context context, cl_uint count, const char** parts,
                              const std::size_t* lengths, cl_int* status) {
  if (count == 0 || parts == nullptr) return not_made(CL_INVALID_VALUE, status);
  std::string source;
  for (cl_uint index = 0; index < count; ++index) {
    const bool has_length = lengths != nullptr && lengths[index] != 0;
    source.append(parts[index], has_length ? lengths[index] : std::strlen(parts[index]));
  }
  return made<cl_program>(new ClProgram{{}, own<ClContext>(context).devices, std::move(source)}, status);
}

// All devices have the same binary.
cl_program create_from_binary(cl_context /*context*/, cl_uint count, const cl_device_id* devices,
                              const std::size_t* sizes, const unsigned char** binaries, cl_int* each_status,
                              cl_int* status) {
  if (count == 0 || sizes == nullptr || binaries == nullptr) return not_made(CL_INVALID_VALUE, status);
  std::string binary(binaries[0], binaries[0] + sizes[0]);
  const cl_int result = unpack_native_binary(binary) ? CL_SUCCESS : CL_INVALID_BINARY;
  if (each_status != nullptr) std::fill_n(each_status, count, result);
  if (result != CL_SUCCESS) return not_made(result, status);
  return made<cl_program>(new ClProgram{{}, {devices, devices + count}, "", std::move(binary)}, status);
}

// Throws an error whose text is for the build log.
void build_cl_program(ClProgram& program, const std::string& options) {
  program.kernels.clear();
  if (!program.source.empty()) {
    program.binary.clear();
    Translation translation = translate_opencl_c(program.source, options);
    program.log = std::move(translation.log);
    program.binary = pack_native_binary(std::array{ModuleInput{std::move(translation.spirv), options}});
  }
  for (const ModuleInput& input : unpack_native_binary(program.binary).value_or(std::vector<ModuleInput>())) {
    const ir::Module module = ir::read_module(input.bytes);
    for (const ir::EntryPoint& entry : module.entry_points)
      program.kernels.push_back(ir::signature_of(module, entry));
  }
}

cl_int build_and_notify(cl_program handle, cl_uint /*count*/, const cl_device_id* /*devices*/,
                        const char* options, void (*notify)(cl_program, void*), void* data) {
  auto& program = own<ClProgram>(handle);
  try {
    build_cl_program(program, options != nullptr ? options : "");
    program.status = CL_BUILD_SUCCESS;
  } catch (const std::runtime_error& failure) {
    program.log = failure.what();
    program.status = CL_BUILD_ERROR;
  }
  if (notify != nullptr) notify(handle, data);
  return program.status == CL_BUILD_SUCCESS ? CL_SUCCESS : CL_BUILD_PROGRAM_FAILURE;
}

// The caller passes a buffer for each device's binary.
cl_int copy_binaries(const ClProgram& program, Reply reply) {
  const std::size_t size = program.devices.size() * sizeof(char*);
  if (reply.size != nullptr) *reply.size = size;
  if (reply.to == nullptr) return CL_SUCCESS;
  if (reply.room < size) return CL_INVALID_VALUE;
  for (char* place : std::span(static_cast<char**>(reply.to), program.devices.size())) {
    if (place != nullptr) std::ranges::copy(program.binary, place);
  }
  return CL_SUCCESS;
}

std::string kernel_names(const ClProgram& program) {
  std::string names;
  for (const KernelSignature& kernel : program.kernels) names += (names.empty() ? "" : ";") + kernel.name;
  return names;
}

cl_int get_program_info(cl_program handle, cl_program_info query, std::size_t room, void* to,
                        std::size_t* size) {
  const Reply reply{room, to, size};
  const auto& program = own<ClProgram>(handle);
  switch (query) {
    case CL_PROGRAM_NUM_DEVICES:
      return reply.value<cl_uint>(program.devices.size());
    case CL_PROGRAM_DEVICES:
      return reply.list<cl_device_id>(program.devices);
    case CL_PROGRAM_SOURCE:
      return reply.text(program.source);
    case CL_PROGRAM_BINARY_SIZES:
      return reply.list<std::size_t>(std::vector(program.devices.size(), program.binary.size()));
    case CL_PROGRAM_BINARIES:
      return copy_binaries(program, reply);
    case CL_PROGRAM_NUM_KERNELS:
      return reply.value<std::size_t>(program.kernels.size());
    case CL_PROGRAM_KERNEL_NAMES:
      return reply.text(kernel_names(program));
    default:
      return CL_INVALID_VALUE;
  }
}

cl_int get_build_info(cl_program handle, cl_device_id /*device*/, cl_program_build_info query,
                      std::size_t room, void* to, std::size_t* size) {
  const Reply reply{room, to, size};
  const auto& program = own<ClProgram>(handle);
  if (query == CL_PROGRAM_BUILD_STATUS) return reply.value<cl_build_status>(program.status);
  return query == CL_PROGRAM_BUILD_LOG ? reply.text(program.log) : CL_INVALID_VALUE;
}

cl_kernel create_cl_kernel(cl_program handle, const char* name, cl_int* status) {
  const auto& program = own<ClProgram>(handle);
  if (program.status != CL_BUILD_SUCCESS) return not_made(CL_INVALID_PROGRAM_EXECUTABLE, status);
  if (name == nullptr) return not_made(CL_INVALID_VALUE, status);
  const auto kernel = std::ranges::find(program.kernels, name, &KernelSignature::name);
  if (kernel == program.kernels.end()) return not_made(CL_INVALID_KERNEL_NAME, status);
  retain<ClProgram>(handle);
  return made<cl_kernel>(new ClKernel{{}, handle, *kernel}, status);
}

cl_int get_kernel_info(cl_kernel handle, cl_kernel_info query, std::size_t room, void* to,
                       std::size_t* size) {
  // Intel's driver has this query, and Khronos's headers do not.
  constexpr cl_kernel_info binary_program = 0x407d;
  const Reply reply{room, to, size};
  const auto& kernel = own<ClKernel>(handle);
  switch (query) {
    case CL_KERNEL_FUNCTION_NAME:
      return reply.text(kernel.signature.name);
    case CL_KERNEL_NUM_ARGS:
      return reply.value<cl_uint>(kernel.signature.parameters.size());
    case CL_KERNEL_PROGRAM:
      return reply.value<cl_program>(kernel.program);
    case binary_program:
      return reply.list<char>(own<ClProgram>(kernel.program).binary);
    default:
      return CL_INVALID_VALUE;
  }
}

}  // namespace

void fill_programs(cl_icd_dispatch& table) {
  table.clCreateProgramWithSource = create_from_source;
  table.clCreateProgramWithBinary = create_from_binary;
  table.clBuildProgram = build_and_notify;
  table.clGetProgramInfo = get_program_info;
  table.clGetProgramBuildInfo = get_build_info;
  table.clRetainProgram = retain<ClProgram>;
  table.clReleaseProgram = release<ClProgram>;
  table.clCreateKernel = create_cl_kernel;
  table.clGetKernelInfo = get_kernel_info;
  table.clGetKernelArgInfo = [](auto... /*ignored*/) { return CL_KERNEL_ARG_INFO_NOT_AVAILABLE; };
  table.clRetainKernel = retain<ClKernel>;
  table.clReleaseKernel = release<ClKernel>;
}

}  // namespace zemem::sim::opencl_device
