// The OpenCL device on which libraries compile their kernels for the simulator.
#include <dlfcn.h>
#include <elf.h>

#include "kernels/module.hpp"
#include "simulator/kernels/opencl.hpp"

// An OpenCL loader's function.
#define OPENCL(function) reinterpret_cast<decltype(&(function))>(dlsym(opencl_loader(), #function))

namespace zemem::test {
namespace {

void* opencl_loader() { return dlopen((prefix_of(Engine::intel) + "/lib/libOpenCL.so.1").c_str(), RTLD_NOW); }

// As a caller in that library of the tests sees them.
std::vector<cl_platform_id> platforms_for(const std::string& library) {
  void* caller = dlopen(test_file("libopencl_" + library + ".so").c_str(), RTLD_NOW);
  using Count = cl_uint(decltype(&clGetPlatformIDs), cl_uint, cl_platform_id*);
  std::vector<cl_platform_id> platforms(16);
  platforms.resize(reinterpret_cast<Count*>(dlsym(caller, "count_platforms"))(
      OPENCL(clGetPlatformIDs), platforms.size(), platforms.data()));
  return platforms;
}

std::vector<cl_device_id> compiling_devices() {
  std::vector<cl_device_id> devices(8);
  cl_uint count = 0;
  OPENCL(clGetDeviceIDs)
  (platforms_for("builder").back(), CL_DEVICE_TYPE_GPU, devices.size(), devices.data(), &count);
  devices.resize(count);
  return devices;
}

// The binary, or the log if it does not build.
std::string build_opencl_c(const char* source, const char* options) {
  cl_device_id device = compiling_devices().at(0);
  cl_context context = OPENCL(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_program program = OPENCL(clCreateProgramWithSource)(context, 1, &source, nullptr, nullptr);
  std::string result(MiB, '\0');
  char* place = result.data();
  std::size_t size = 0;
  if (OPENCL(clBuildProgram)(program, 1, &device, options, nullptr, nullptr) == CL_SUCCESS) {
    OPENCL(clGetProgramInfo)(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
    OPENCL(clGetProgramInfo)(program, CL_PROGRAM_BINARIES, sizeof place, &place, nullptr);
  } else {
    OPENCL(clGetProgramBuildInfo)(program, device, CL_PROGRAM_BUILD_LOG, result.size(), place, &size);
  }
  OPENCL(clReleaseProgram)(program);
  OPENCL(clReleaseContext)(context);
  return result.substr(0, size);
}

TEST(OpenClDevice, FollowsTheUsersOwnPlatformsAndIsHiddenFromOtherCallers) {
  NEEDS(Engine::intel);
  EXPECT_SILENT(in_child(on(Engine::intel, {.env = {{"ZEMEM_SIM_DEVICES", "2"}}}), [] {
    std::vector<cl_platform_id> platforms = platforms_for("builder");
    platforms.pop_back();
    EXPECT_EQ(platforms, platforms_for("user"));
    EXPECT_FALSE(platforms.empty());

    const Gpu gpu;
    const std::vector<cl_device_id> devices = compiling_devices();
    ASSERT_EQ(devices.size(), 2U);
    ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    ASSERT_OK(zeDeviceGetProperties(gpu.device, &properties));
    for (cl_device_id device : devices) {
      ze_device_uuid_t uuid{};
      OPENCL(clGetDeviceInfo)(device, CL_DEVICE_UUID_KHR, sizeof uuid, &uuid, nullptr);
      EXPECT_EQ(std::ranges::equal(uuid.id, properties.uuid.id), device == devices[0]);
    }
    cl_int status = CL_SUCCESS;
    cl_context context = OPENCL(clCreateContext)(nullptr, 1, devices.data(), nullptr, nullptr, &status);
    EXPECT_EQ(OPENCL(clCreateBuffer)(context, 0, 64, nullptr, &status), nullptr);
    EXPECT_EQ(status, CL_INVALID_OPERATION);
    OPENCL(clReleaseContext)(context);
  }));
}

class OpenClDeviceWith : public testing::TestWithParam<Engine> {};
INSTANTIATE_TEST_SUITE_P(, OpenClDeviceWith, testing::Values(Engine::intel, Engine::pocl), by_name);

TEST_P(OpenClDeviceWith, BuildsAnElfFileThatLevelZeroRuns) {
  NEEDS(Engine::intel);
  NEEDS(GetParam());
  EXPECT_SILENT(in_child(on(GetParam()), [] {
    Gpu gpu;
    for (const char* options : {"-DFACTOR=3 -cl-std=CL2.0", "-DFACTOR=3 -cl-std=CL3.0"}) {
      const std::string binary =
          build_opencl_c("kernel void scale(global double* x) { *x *= FACTOR; }", options);
      ASSERT_TRUE(binary.starts_with(ELFMAG)) << binary;
      const Built built = try_build(gpu, binary, {.format = ZE_MODULE_FORMAT_NATIVE});
      ASSERT_OK(built.result) << built.log;
      const OnDevice number(gpu, std::vector{1.5});
      launch(gpu, with_arguments(gpu.new_kernel("scale", built.module), number.pointer));
      EXPECT_EQ(number.read()[0], 4.5);
    }
    EXPECT_HAS(build_opencl_c("\nkernel void broken() { missing; }", ""), ":2:24: error: use of undeclared");
  }));
}

TEST(LevelZeroModules, SayOnceThatALaunchNeededARootGroup) {
  NEEDS(Engine::intel);
  const Outcome run = in_child(on(Engine::intel), [] {
    Gpu gpu;
    ze_kernel_handle_t kernel = gpu.new_kernel("shift", gpu.new_module("", spirv_of("no_lines")));
    const ze_group_count_t groups{2, 1, 1};
    for (int round = 0; round < 2; ++round) {
      EXPECT_EQ(zeCommandListAppendLaunchCooperativeKernel(gpu.list(), kernel, &groups, nullptr, 0, nullptr),
                ZE_RESULT_ERROR_INVALID_ARGUMENT);
    }
  });
  EXPECT_HAS(run.err, "the program needs a root group");
  EXPECT_EQ(run.err.find("needs a root group"), run.err.rfind("needs a root group"));
}

}  // namespace
}  // namespace zemem::test
