// An OpenCL GPU that can only compile. oneMKL's FFT and oneDNN build OpenCL C on the OpenCL device that has
// their Level Zero device's UUID, and give its binary to zeModuleCreate. This one stands for each simulated
// device, and its binaries are the simulator's own, with SPIR-V in them.
#pragma once

#include <atomic>
#include <cstring>
#include <span>

#include "simulator/kernels/opencl.hpp"

namespace zemem::sim::opencl_device {

// Each file fills its own part of the table that the OpenCL loader calls through.
void fill_devices(cl_icd_dispatch& table);
void fill_programs(cl_icd_dispatch& table);
const cl_icd_dispatch& dispatch_table();

// The loader finds the table at the start of every object.
struct Object {
  const cl_icd_dispatch* table = &dispatch_table();
};

struct CountedObject : Object {
  std::atomic<cl_uint> references{1};
};

struct ClContext : CountedObject {
  std::vector<cl_device_id> devices;
};

cl_platform_id the_platform();

template <typename Own, typename Handle>
Own& own(Handle handle) {
  return *reinterpret_cast<Own*>(handle);
}

template <typename Own, typename Handle>
cl_int retain(Handle handle) {
  ++own<Own>(handle).references;
  return CL_SUCCESS;
}

template <typename Own, typename Handle>
cl_int release(Handle handle) {
  if (--own<Own>(handle).references == 0) delete &own<Own>(handle);
  return CL_SUCCESS;
}

// Returns a new object and sets the status, as the last step of a function that creates one.
template <typename Handle>
Handle made(void* object, cl_int* status) {
  if (status != nullptr) *status = CL_SUCCESS;
  return static_cast<Handle>(object);
}

inline std::nullptr_t not_made(cl_int reason, cl_int* status) {
  if (status != nullptr) *status = reason;
  return nullptr;
}

// Where the answer to a query goes.
struct Reply {
  std::size_t room;
  void* to;
  std::size_t* size;

  template <typename Item>
  cl_int list(std::span<const Item> items) const {
    if (to != nullptr && room < items.size_bytes()) return CL_INVALID_VALUE;
    if (to != nullptr && !items.empty()) std::memcpy(to, items.data(), items.size_bytes());
    if (size != nullptr) *size = items.size_bytes();
    return CL_SUCCESS;
  }
  template <typename Value>
  cl_int value(std::type_identity_t<Value> one) const {
    return list<Value>({&one, 1});
  }
  cl_int text(const std::string& whole) const { return list<char>({whole.c_str(), whole.size() + 1}); }
};

}  // namespace zemem::sim::opencl_device
