// The CPU device of one OpenCL library. The library is opened directly, as an ICD loader would open it, so
// that no loader need be installed and the program's own use of OpenCL sees no difference.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace zemem::sim {

struct OpenClError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws OpenClError unless the call succeeded.
void check(cl_int result, const char* call);

struct OpenCl {
  // Throws OpenClError, which says why the library cannot serve.
  explicit OpenCl(const std::string& library);

  // These give nothing, or zero, if the device does not know the query.
  template <typename Item>
  std::vector<Item> list(cl_device_info query) const {
    std::size_t size = 0;
    if (api->clGetDeviceInfo(device, query, 0, nullptr, &size) != CL_SUCCESS) return {};
    std::vector<Item> items(size / sizeof(Item));
    api->clGetDeviceInfo(device, query, items.size() * sizeof(Item), items.data(), nullptr);
    return items;
  }
  template <typename Value>
  Value value(cl_device_info query) const {
    const auto values = list<Value>(query);
    return values.empty() ? Value{} : values.front();
  }
  std::string text(cl_device_info query) const;
  std::string platform_name() const;
  std::string build_log(cl_program program) const;
  // Makes a program from this engine's own binary. Throws OpenClError.
  cl_program load(std::string_view binary, const std::string& options) const;

  const cl_icd_dispatch* api = nullptr;
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
};

}  // namespace zemem::sim
