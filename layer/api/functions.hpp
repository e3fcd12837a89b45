// The types of the functions that the oldest supported headers (1.4) lack.
#pragma once

#include "api/structures.hpp"

namespace zemem::newer {

using Context = ze_context_handle_t;
using Device = ze_device_handle_t;
using Event = ze_event_handle_t;
using Kernel = ze_kernel_handle_t;
using List = ze_command_list_handle_t;
using Graph = struct OpaqueGraph*;
using ExecutableGraph = struct OpaqueExecutableGraph*;

// A function that gives one fact about an object.
template <typename Handle, typename Value>
using Get = ze_result_t (*)(Handle, Value*);

using InitDrivers = ze_result_t (*)(std::uint32_t*, ze_driver_handle_t*, FlagsDesc*);
using GetLastErrorDescription = ze_result_t (*)(ze_driver_handle_t, const char**);
using GetDefaultContext = Context (*)(ze_driver_handle_t);
using GetIpcHandleWithProperties = ze_result_t (*)(Context, const void*, void*, ze_ipc_mem_handle_t*);
using PutIpcHandle = ze_result_t (*)(Context, ze_ipc_mem_handle_t);
using GetIpcHandleOfFile = ze_result_t (*)(Context, std::uint64_t, ze_ipc_mem_handle_t*);
using GetFileOfIpcHandle = ze_result_t (*)(Context, ze_ipc_mem_handle_t, std::uint64_t*);
using GetImageOffset = Get<ze_image_handle_t, std::uint64_t>;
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
using AppendGraph = ze_result_t (*)(List, ExecutableGraph, const void*, Event, std::uint32_t, Event*);
using AppendHostFunction = ze_result_t (*)(List, void (*)(void*), void*, const void*, Event, std::uint32_t,
                                           Event*);
using AppendSemaphores = ze_result_t (*)(List, std::uint32_t, void*, void*, Event, std::uint32_t, Event*);
using CloneList = ze_result_t (*)(List, List*);
using GetNextCommandId = ze_result_t (*)(List, const FlagsDesc*, std::uint64_t*);
using GetNextCommandIdWithKernels = ze_result_t (*)(List, const FlagsDesc*, std::uint32_t, Kernel*,
                                                    std::uint64_t*);
using UpdateCommands = ze_result_t (*)(List, const FlagsDesc*);
using UpdateKernels = ze_result_t (*)(List, std::uint32_t, std::uint64_t*, Kernel*);
using UpdateSignalEvent = ze_result_t (*)(List, std::uint64_t, Event);
using UpdateWaitEvents = ze_result_t (*)(List, std::uint64_t, std::uint32_t, Event*);
using CreateCounterBasedEvent = ze_result_t (*)(Context, Device, const CounterBasedEventDesc*, Event*);
using BeginCapture = ze_result_t (*)(List, const void*);
using BeginCaptureInto = ze_result_t (*)(List, Graph, const void*);
using EndCapture = ze_result_t (*)(List, const void*, Graph*);
using InstantiateGraph = ze_result_t (*)(Graph, const void*, ExecutableGraph*);
using DestroyGraph = ze_result_t (*)(Graph);
using DestroyExecutableGraph = ze_result_t (*)(ExecutableGraph);
using CreateImageView = ze_result_t (*)(Context, Device, const ze_image_desc_t*, ze_image_handle_t,
                                        ze_image_handle_t*);
using SysmanInit = ze_result_t (*)(std::uint32_t);
using SysmanGetDrivers = ze_result_t (*)(std::uint32_t*, ze_driver_handle_t*);
using SysmanGetDevices = ze_result_t (*)(ze_driver_handle_t, std::uint32_t*, Device*);

// The following are available only from zeDriverGetExtensionFunctionAddress.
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
template <typename Value>
using WaitOnMemory = ze_result_t (*)(List, void*, void*, Value, Event);
// The arguments between the device and the descriptor are those of an ExternalSyncDesc.
using IntelCreateCounterBasedEvent = ze_result_t (*)(Context, Device, std::uint64_t*, std::uint64_t*,
                                                     std::uint64_t, const ze_event_desc_t*, Event*);
// Unlike the core functions, these two take the chain of descriptors last.
using IntelEndCapture = ze_result_t (*)(List, Graph*, void*);
using IntelInstantiateGraph = ze_result_t (*)(Graph, ExecutableGraph*, void*);
using VisitGraph = ze_result_t (*)(Graph, const VisitDesc*);
using VisitList = ze_result_t (*)(List, const VisitDesc*);

}  // namespace zemem::newer
