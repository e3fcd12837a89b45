// The platform, its devices and their contexts.
#include "simulator/identity.hpp"
#include "simulator/kernels/engine.hpp"
#include "simulator/opencl_device/front_end.hpp"
#include "simulator/opencl_device/objects.hpp"
#include "simulator/state.hpp"

namespace zemem::sim::opencl_device {
namespace {

// oneDNN passes over a platform whose name lacks "Intel".
constexpr const char* platform_name = "zemem simulator's compiler, for Intel's libraries";
constexpr const char* vendor_name = "Intel(R) Corporation";
constexpr const char* opencl_version = "OpenCL 3.0 zemem";
// The libraries use other code paths for old versions of Intel's driver. So this is a recent version, in that
// driver's format.
constexpr const char* driver_version = "26.01.99999";

struct ClDevice : Object {
  std::uint32_t index = 0;  // in State::devices
};

Config current_config() {
  const std::lock_guard hold(state().lock);
  return state().config;
}

cl_device_id device_handle(std::uint32_t index) {
  static auto* const all = [] {
    auto* made = new std::vector<ClDevice>(state().devices.size());
    for (std::uint32_t position = 0; position < made->size(); ++position) (*made)[position].index = position;
    return made;
  }();
  return reinterpret_cast<cl_device_id>(&all->at(index));
}

const Device& simulated(cl_device_id device) { return state().devices[own<ClDevice>(device).index]; }

cl_int get_platform_info(cl_platform_id /*platform*/, cl_platform_info query, std::size_t room, void* to,
                         std::size_t* size) {
  const Reply reply{room, to, size};
  switch (query) {
    case CL_PLATFORM_NAME:
      return reply.text(platform_name);
    case CL_PLATFORM_VENDOR:
      return reply.text(vendor_name);
    case CL_PLATFORM_VERSION:
      return reply.text(opencl_version);
    case CL_PLATFORM_PROFILE:
      return reply.text("FULL_PROFILE");
    case CL_PLATFORM_EXTENSIONS:
      return reply.text("");
    default:
      return CL_INVALID_VALUE;
  }
}

template <typename IndexOf>
cl_int list_devices(std::size_t length, IndexOf index_of, std::span<cl_device_id> devices, cl_uint* count) {
  for (std::uint32_t position = 0; position < std::min(length, devices.size()); ++position)
    devices[position] = device_handle(index_of(position));
  if (count != nullptr) *count = static_cast<cl_uint>(length);
  return CL_SUCCESS;
}

cl_int get_device_ids(cl_platform_id /*platform*/, cl_device_type type, cl_uint room, cl_device_id* devices,
                      cl_uint* count) {
  if ((type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)) != 0)
    return list_devices(current_config().devices, std::identity(), {devices, devices != nullptr ? room : 0},
                        count);
  if (count != nullptr) *count = 0;
  return CL_DEVICE_NOT_FOUND;
}

cl_int create_sub_devices(cl_device_id device, const cl_device_partition_property* /*how*/, cl_uint room,
                          cl_device_id* devices, cl_uint* count) {
  const auto& children = simulated(device).children;
  if (children.empty()) return CL_DEVICE_PARTITION_FAILED;
  return list_devices(
      children.size(), [&](std::uint32_t position) { return children[position]->index; },
      {devices, devices != nullptr ? room : 0}, count);
}

cl_int describe_limits(cl_device_info query, const Config& config, Reply reply) {
  const Engine* engine = choose_engine(config.engine).engine;
  const ComputeLimits limits = engine != nullptr ? engine->limits : ComputeLimits{};
  switch (query) {
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
      return reply.value<std::size_t>(limits.group_size);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
      return reply.list<std::size_t>(std::vector<std::size_t>(3, limits.group_size));
    case CL_DEVICE_LOCAL_MEM_SIZE:
      return reply.value<cl_ulong>(limits.local_memory);
    case CL_DEVICE_MAX_PARAMETER_SIZE:
      return reply.value<std::size_t>(limits.arguments_size);
    case CL_DEVICE_SUB_GROUP_SIZES_INTEL:
      return reply.list<std::size_t>(
          std::vector<std::size_t>(limits.sub_group_sizes.begin(), limits.sub_group_sizes.end()));
    case CL_DEVICE_EXTENSIONS:
      return reply.text(language_extensions(limits) + " cl_khr_device_uuid");
    default:
      return CL_INVALID_VALUE;
  }
}

cl_int get_device_info(cl_device_id handle, cl_device_info query, std::size_t room, void* to,
                       std::size_t* size) {
  const Reply reply{room, to, size};
  const Device& device = simulated(handle);
  const Config config = current_config();
  switch (query) {
    case CL_DEVICE_TYPE:
      return reply.value<cl_device_type>(CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_NAME:
      return reply.text(device_name);
    case CL_DEVICE_VENDOR:
      return reply.text(vendor_name);
    case CL_DEVICE_VENDOR_ID:
      return reply.value<cl_uint>(intel_vendor_id);
    case CL_DEVICE_VERSION:
      return reply.text(opencl_version);
    case CL_DRIVER_VERSION:
      return reply.text(driver_version);
    case CL_DEVICE_PLATFORM:
      return reply.value<cl_platform_id>(the_platform());
    case CL_DEVICE_PARENT_DEVICE:
      return reply.value<cl_device_id>(device.root == &device ? nullptr : device_handle(device.root->index));
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
      return reply.value<cl_uint>(device.children.size());
    case CL_DEVICE_UUID_KHR:
      return reply.value<ze_device_uuid_t>(device_uuid(device.index));
    case CL_DEVICE_IP_VERSION_INTEL:
      return reply.value<cl_uint>(claimed_ip_version(config).packed());
    case CL_DEVICE_MAX_COMPUTE_UNITS:
      return reply.value<cl_uint>(units_per_subslice * subslice_count());
    case CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL:
      return reply.value<cl_uint>(subslice_count());
    case CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL:
      return reply.value<cl_uint>(units_per_subslice);
    case CL_DEVICE_NUM_SLICES_INTEL:
    case CL_DEVICE_NUM_THREADS_PER_EU_INTEL:
      return reply.value<cl_uint>(1);
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS:
      return reply.value<cl_uint>(3);
    case CL_DEVICE_ADDRESS_BITS:
      return reply.value<cl_uint>(64);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
      return reply.value<cl_ulong>(config.total);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
      return reply.value<cl_ulong>(config.max_alloc_size);
    case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE:
      return reply.value<cl_ulong>(cache_size);
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
      return reply.value<cl_bool>(config.is_integrated() ? CL_TRUE : CL_FALSE);
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
      return reply.value<cl_bool>(CL_TRUE);
    case CL_DEVICE_ID_INTEL:
    case CL_DEVICE_MAX_CLOCK_FREQUENCY:
    case CL_DEVICE_IMAGE_SUPPORT:
      return reply.value<cl_uint>(0);
    case CL_DEVICE_FEATURE_CAPABILITIES_INTEL:
    case CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL:
      return reply.value<cl_bitfield>(0);
    default:
      return describe_limits(query, config, reply);
  }
}

cl_context create_cl_context(const cl_context_properties* /*properties*/, cl_uint count,
                             const cl_device_id* devices,
                             void (* /*notify*/)(const char*, const void*, std::size_t, void*),
                             void* /*data*/, cl_int* status) {
  if (count == 0 || devices == nullptr) return not_made(CL_INVALID_VALUE, status);
  return made<cl_context>(new ClContext{{}, {devices, devices + count}}, status);
}

cl_int get_context_info(cl_context context, cl_context_info query, std::size_t room, void* to,
                        std::size_t* size) {
  const Reply reply{room, to, size};
  const auto& devices = own<ClContext>(context).devices;
  if (query == CL_CONTEXT_NUM_DEVICES) return reply.value<cl_uint>(devices.size());
  return query == CL_CONTEXT_DEVICES ? reply.list<cl_device_id>(devices) : CL_INVALID_VALUE;
}

}  // namespace

cl_platform_id the_platform() {
  static Object platform;
  return reinterpret_cast<cl_platform_id>(&platform);
}

void fill_devices(cl_icd_dispatch& table) {
  table.clGetPlatformInfo = get_platform_info;
  table.clGetDeviceIDs = get_device_ids;
  table.clGetDeviceInfo = get_device_info;
  table.clCreateSubDevices = create_sub_devices;
  table.clRetainDevice = table.clReleaseDevice = [](cl_device_id /*lasts_for_good*/) { return CL_SUCCESS; };
  table.clCreateContext = create_cl_context;
  table.clGetContextInfo = get_context_info;
  table.clRetainContext = retain<ClContext>;
  table.clReleaseContext = release<ClContext>;
}

}  // namespace zemem::sim::opencl_device
