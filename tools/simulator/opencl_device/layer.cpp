// The OpenCL loader opens the simulator as a layer, through OPENCL_LAYERS, and the layer adds one platform
// after the real ones. Only the libraries that need this platform see it, since nothing can run on it. An
// OpenCL driver would not do: not every loader can be given an extra one, and every caller would see it.
#include "simulator/opencl_device/objects.hpp"
// It needs the version that the header above chooses.
#include <CL/cl_layer.h>

#include <tuple>

#include "simulator/callers.hpp"

namespace zemem::sim::opencl_device {
namespace {

constexpr cl_uint table_length = sizeof(cl_icd_dispatch) / sizeof(void*);

const cl_icd_dispatch* next_layer = nullptr;

bool caller_needs_platform() {
  const std::vector<std::string> files = calling_files();
  return !files.empty() && builds_opencl_c(files.front());
}

cl_int get_platforms(cl_uint room, cl_platform_id* platforms, cl_uint* count) noexcept {
  const bool is_valid = platforms != nullptr ? room != 0 : count != nullptr;
  if (!is_valid || !caller_needs_platform()) return next_layer->clGetPlatformIDs(room, platforms, count);
  cl_uint real = 0;
  if (next_layer->clGetPlatformIDs(room, platforms, &real) != CL_SUCCESS) real = 0;
  if (platforms != nullptr && real < room) platforms[real] = the_platform();
  if (count != nullptr) *count = real + 1;
  return CL_SUCCESS;
}

// An OpenCL function that creates an object returns its status through its last parameter.
template <typename Result, typename... Parameters>
Result cannot_run(Parameters... parameters) {
  if constexpr (std::is_pointer_v<Result>) {
    return not_made(CL_INVALID_OPERATION, std::get<sizeof...(Parameters) - 1>(std::tuple(parameters...)));
  } else {
    return CL_INVALID_OPERATION;
  }
}

template <typename... Functions>
void cannot_run_any(Functions&... entries) {
  ((entries = cannot_run), ...);
}

// These are all the other functions that the loader sends to a platform, device, context, program or kernel.
void fill_refusals(cl_icd_dispatch& to) {
  cannot_run_any(to.clCreateCommandQueue, to.clCreateCommandQueueWithProperties, to.clCreateBuffer,
                 to.clCreateBufferWithProperties, to.clCreateImage, to.clCreateImage2D, to.clCreateImage3D,
                 to.clCreateImageWithProperties, to.clGetSupportedImageFormats, to.clCreatePipe,
                 to.clCreateSampler, to.clCreateSamplerWithProperties, to.clCreateUserEvent,
                 to.clCreateContextFromType, to.clSetContextDestructorCallback,
                 to.clSetDefaultDeviceCommandQueue, to.clGetDeviceAndHostTimer, to.clGetHostTimer,
                 to.clCreateProgramWithIL, to.clCreateProgramWithBuiltInKernels, to.clCompileProgram,
                 to.clLinkProgram, to.clSetProgramReleaseCallback, to.clSetProgramSpecializationConstant,
                 to.clCreateKernelsInProgram, to.clCloneKernel, to.clSetKernelArg,
                 to.clSetKernelArgSVMPointer, to.clSetKernelExecInfo, to.clGetKernelWorkGroupInfo,
                 to.clGetKernelSubGroupInfo, to.clUnloadPlatformCompiler);
  to.clSVMAlloc = [](auto... /*ignored*/) -> void* { return nullptr; };
  to.clSVMFree = [](auto... /*ignored*/) {};
  to.clGetExtensionFunctionAddressForPlatform = [](auto... /*ignored*/) -> void* { return nullptr; };
}

}  // namespace

const cl_icd_dispatch& dispatch_table() {
  static const cl_icd_dispatch table = [] {
    cl_icd_dispatch filled{};
    fill_refusals(filled);
    fill_devices(filled);
    fill_programs(filled);
    return filled;
  }();
  return table;
}

}  // namespace zemem::sim::opencl_device

extern "C" __attribute__((visibility("default"))) cl_int clGetLayerInfo(cl_layer_info param_name,
                                                                        size_t param_value_size,
                                                                        void* param_value,
                                                                        size_t* param_value_size_ret) {
  const zemem::sim::opencl_device::Reply reply{param_value_size, param_value, param_value_size_ret};
  if (param_name == CL_LAYER_NAME) return reply.text("zemem simulator");
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  return reply.value<cl_layer_api_version>(CL_LAYER_API_VERSION_100);
}

// The loader fills the entries that are left empty with the next layer's.
extern "C" __attribute__((visibility("default"))) cl_int clInitLayer(
    cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
    const cl_icd_dispatch** layer_dispatch_ret) {
  using namespace zemem::sim::opencl_device;
  // A process may have two OpenCL loaders, and this layer can serve only one.
  if (next_layer != nullptr || num_entries == 0) return CL_INVALID_VALUE;
  static const cl_icd_dispatch table{.clGetPlatformIDs = get_platforms};
  next_layer = target_dispatch;
  *layer_dispatch_ret = &table;
  *num_entries_ret = std::min(num_entries, table_length);
  return CL_SUCCESS;
}

// Newer loaders look only for this one.
extern "C" __attribute__((visibility("default"))) cl_int clInitLayerWithProperties(
    cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
    const cl_icd_dispatch** layer_dispatch_ret, const cl_properties* /*properties*/) {
  return clInitLayer(num_entries, target_dispatch, num_entries_ret, layer_dispatch_ret);
}

// The loader is about to be unloaded, and may be loaded again.
extern "C" __attribute__((visibility("default"))) cl_int clDeinitLayer() {
  zemem::sim::opencl_device::next_layer = nullptr;
  return CL_SUCCESS;
}
