#include "simulator/kernels/opencl.hpp"

#include <dlfcn.h>

#include <array>

namespace zemem::sim {
namespace {

template <typename Query>
std::string text_from(Query query) {
  std::size_t size = 0;
  if (query(0, nullptr, &size) != CL_SUCCESS) return {};
  std::vector<char> text(size + 1);
  query(size, text.data(), nullptr);
  return text.data();
}

}  // namespace

void check(cl_int result, const char* call) {
  if (result != CL_SUCCESS) throw OpenClError(std::string(call) + " gave error " + std::to_string(result));
}

OpenCl::OpenCl(const std::string& library) {
  // Never closed, as an engine may have started threads.
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw OpenClError(dlerror());
  auto* find = reinterpret_cast<void* (*)(const char*)>(dlsym(handle, "clGetExtensionFunctionAddress"));
  auto* get_platforms = reinterpret_cast<decltype(&clGetPlatformIDs)>(
      find != nullptr ? find("clIcdGetPlatformIDsKHR") : nullptr);
  if (get_platforms == nullptr) throw OpenClError("it is not an OpenCL driver");

  std::array<cl_platform_id, 8> platforms{};
  cl_uint count = 0;
  get_platforms(platforms.size(), platforms.data(), &count);
  for (cl_platform_id candidate : platforms) {
    if (candidate == nullptr || device != nullptr) break;
    platform = candidate;
    // Every object of an installable driver begins with a pointer to its functions.
    api = *reinterpret_cast<const cl_icd_dispatch* const*>(platform);
    if (api->clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr) != CL_SUCCESS)
      device = nullptr;
  }
  if (device == nullptr) throw OpenClError("it has no CPU device");
  if (text(CL_DEVICE_IL_VERSION).find("SPIR-V") == std::string::npos) throw OpenClError("it takes no SPIR-V");
  if ((value<cl_bitfield>(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) == 0) {
    throw OpenClError("its kernels cannot use the process's own memory");
  }
  cl_int result = CL_SUCCESS;
  context = api->clCreateContext(nullptr, 1, &device, nullptr, nullptr, &result);
  check(result, "clCreateContext");
}

std::string OpenCl::text(cl_device_info query) const {
  return text_from([&](auto... out) { return api->clGetDeviceInfo(device, query, out...); });
}

std::string OpenCl::platform_name() const {
  return text_from([&](auto... out) { return api->clGetPlatformInfo(platform, CL_PLATFORM_NAME, out...); });
}

std::string OpenCl::build_log(cl_program program) const {
  return text_from(
      [&](auto... out) { return api->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, out...); });
}

cl_program OpenCl::load(std::string_view binary, const std::string& options) const {
  const std::size_t size = binary.size();
  const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
  cl_int result = CL_SUCCESS;
  cl_program program = api->clCreateProgramWithBinary(context, 1, &device, &size, &start, nullptr, &result);
  check(result, "clCreateProgramWithBinary");
  if (api->clBuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr) == CL_SUCCESS)
    return program;
  const std::string log = build_log(program);
  api->clReleaseProgram(program);
  throw OpenClError("its own binary does not load\n" + log);
}

}  // namespace zemem::sim
