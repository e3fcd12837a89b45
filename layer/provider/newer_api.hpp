// What the layer needs from versions of the API, and from Intel's extensions, that the oldest supported
// headers (1.4) lack. The names differ from the official ones, so that newer headers work too.
#pragma once

#include <level_zero/ze_api.h>

#include <cstddef>
#include <cstdint>

namespace zemem::newer {

inline constexpr std::uint32_t device_ip_version_type = 0x1000f;
inline constexpr std::uint32_t relaxed_limits_ext_type = 0x10016;
inline constexpr std::uint32_t counter_based_pool_type = 0x20014;
inline constexpr std::uint32_t pitched_image_type = 0x2001f;
inline constexpr std::uint32_t usable_memory_type = 0x20041;
inline constexpr ze_physical_mem_flags_t physical_on_host_flag = 1U << 1;
inline constexpr ze_command_list_flags_t in_order_list_flag = 1U << 3;
inline constexpr std::uint32_t external_memory_map_type = 0x20037;
// *pptr is then an input: the caller's own memory, to be imported.
inline constexpr ze_host_mem_alloc_flags_t use_host_pointer_flag = 1U << 30;
// Of an immediate list: each command starts when the one before it has ended.
inline constexpr ze_command_queue_flags_t in_order_flag = 1U << 1;
inline constexpr std::uint32_t refused_during_graph_capture = 0x78000025;

struct DeviceIpVersion {
  std::uint32_t stype = device_ip_version_type;
  const void* pNext = nullptr;
  std::uint32_t version = 0;
};

struct UsableMemory {
  std::uint32_t stype = usable_memory_type;
  void* pNext = nullptr;
  std::uint64_t size = 0;
};

struct PitchedImageDesc {
  std::uint32_t stype;
  const void* pNext;
  void* memory;
};

struct FreeCallbackDesc {
  std::uint32_t stype;
  const void* pNext;
  void (*callback)(void*);
  void* user_data;
};

using Context = ze_context_handle_t;
using Device = ze_device_handle_t;
using Event = ze_event_handle_t;
using Kernel = ze_kernel_handle_t;
using List = ze_command_list_handle_t;

struct GroupSize {
  std::uint32_t x, y, z;
};

using GetLastErrorDescription = ze_result_t (*)(ze_driver_handle_t, const char**);
using GetDefaultContext = Context (*)(ze_driver_handle_t);
using GetIpcHandleWithProperties = ze_result_t (*)(Context, const void*, void*, ze_ipc_mem_handle_t*);
using PutIpcHandle = ze_result_t (*)(Context, ze_ipc_mem_handle_t);
using GetFileOfIpcHandle = ze_result_t (*)(Context, ze_ipc_mem_handle_t, std::uint64_t*);
using GetImagePitch = ze_result_t (*)(Context, Device, std::size_t, std::size_t, unsigned, std::size_t*);
using SetAtomicAccess = ze_result_t (*)(Context, Device, const void*, std::size_t, std::uint32_t);
using GetAtomicAccess = ze_result_t (*)(Context, Device, const void*, std::size_t, std::uint32_t*);
using DeviceSynchronize = ze_result_t (*)(Device);
using ListHostSynchronize = ze_result_t (*)(List, std::uint64_t);
using LaunchWithParameters = ze_result_t (*)(List, Kernel, const ze_group_count_t*, const void*, Event,
                                             std::uint32_t, Event*);
using LaunchWithArguments = ze_result_t (*)(List, Kernel, ze_group_count_t, GroupSize, void**, const void*,
                                            Event, std::uint32_t, Event*);
using CopyWithParameters = ze_result_t (*)(List, void*, const void*, std::size_t, const void*, Event,
                                           std::uint32_t, Event*);
using FillWithParameters = ze_result_t (*)(List, void*, const void*, std::size_t, std::size_t, const void*,
                                           Event, std::uint32_t, Event*);
using AppendLists = ze_result_t (*)(List, std::uint32_t, List*, Event, std::uint32_t, Event*);
using AppendListsWithParameters = ze_result_t (*)(List, std::uint32_t, List*, const void*, Event,
                                                  std::uint32_t, Event*);
using AppendGraph = ze_result_t (*)(List, void*, const void*, Event, std::uint32_t, Event*);
using AppendHostFunction = ze_result_t (*)(List, void (*)(void*), void*, const void*, Event, std::uint32_t,
                                           Event*);
using AppendSemaphores = ze_result_t (*)(List, std::uint32_t, void*, void*, Event, std::uint32_t, Event*);
using CloneList = ze_result_t (*)(List, List*);
using UpdateCommands = ze_result_t (*)(List, const void*);
using UpdateKernels = ze_result_t (*)(List, std::uint32_t, std::uint64_t*, Kernel*);
using UpdateSignalEvent = ze_result_t (*)(List, std::uint64_t, Event);
using UpdateWaitEvents = ze_result_t (*)(List, std::uint64_t, std::uint32_t, Event*);
using CreateCounterBasedEvent = ze_result_t (*)(Context, Device, const void*, Event*);
using CreateImageView = ze_result_t (*)(Context, Device, const ze_image_desc_t*, ze_image_handle_t,
                                        ze_image_handle_t*);
using SysmanInit = ze_result_t (*)(std::uint32_t);
using SysmanGetDrivers = ze_result_t (*)(std::uint32_t*, ze_driver_handle_t*);
using SysmanGetDevices = ze_result_t (*)(ze_driver_handle_t, std::uint32_t*, Device*);

// From zeDriverGetExtensionFunctionAddress.
using GetIpcHandles = ze_result_t (*)(Context, const void*, std::uint32_t*, ze_ipc_mem_handle_t*);
using OpenIpcHandles = ze_result_t (*)(Context, Device, std::uint32_t, ze_ipc_mem_handle_t*,
                                       ze_ipc_memory_flags_t, void**);
using MapDeviceMemory = ze_result_t (*)(Context, const void*, void**, void*);
using RegisterFreeCallback = ze_result_t (*)(Context, FreeCallbackDesc*, void*);
// Unlike the core function, this takes the events to wait for first.
using IntelCopyWithParameters = ze_result_t (*)(List, void*, const void*, std::size_t, const void*,
                                                std::uint32_t, Event*, Event);
using WriteToMemory = ze_result_t (*)(List, void*, void*, std::uint64_t);
using GetArgumentSize = ze_result_t (*)(Kernel, std::uint32_t, std::uint32_t*);

}  // namespace zemem::newer
