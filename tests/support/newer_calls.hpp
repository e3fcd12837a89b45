// Functions that are newer than the API 1.4 headers, found in the loader by name.
#pragma once

#include <dlfcn.h>
#include <level_zero/ze_api.h>

#include <cstdint>

#include "simulator/newer_api.hpp"

namespace zemem::test::newer {

template <typename Signature>
struct Call;

template <typename Result, typename... Arguments>
struct Call<Result(Arguments...)> {
  const char* name;

  bool exists() const { return dlsym(RTLD_DEFAULT, name) != nullptr; }
  Result operator()(Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
  }
};

using Context = ze_context_handle_t;
using Device = ze_device_handle_t;
using List = ze_command_list_handle_t;
using Kernel = ze_kernel_handle_t;
using Event = ze_event_handle_t;
using Count = std::uint32_t;
using Size = std::size_t;

template <typename... Arguments>
using Api = Call<ze_result_t(Arguments...)>;
// These end with the event to signal and the events to wait for.
template <typename... Arguments>
using Append = Api<List, Arguments..., Event, Count, Event*>;

inline constexpr Api<std::uint32_t> sysman_init{"zesInit"};
inline constexpr Api<Count*, ze_driver_handle_t*, sim::FlagsDesc*> init_drivers{"zeInitDrivers"};
inline constexpr Call<Context(ze_driver_handle_t)> default_context{"zeDriverGetDefaultContext"};
inline constexpr Api<ze_driver_handle_t, const char**> last_error{"zeDriverGetLastErrorDescription"};
inline constexpr Api<Context, const void*, void*, ze_ipc_mem_handle_t*> ipc_handle_with_properties{
    "zeMemGetIpcHandleWithProperties"};
inline constexpr Api<Context, Device, const void*, Size, std::uint32_t> set_atomic_attributes{
    "zeMemSetAtomicAccessAttributeExp"};
inline constexpr Api<Context, Device, const void*, Size, std::uint32_t*> get_atomic_attributes{
    "zeMemGetAtomicAccessAttributeExp"};
inline constexpr Api<List, std::uint64_t> list_synchronize{"zeCommandListHostSynchronize"};
inline constexpr Append<void*, const void*, Size, const void*> copy_with_parameters{
    "zeCommandListAppendMemoryCopyWithParameters"};
inline constexpr Append<void*, const void*, Size, Size, const void*> fill_with_parameters{
    "zeCommandListAppendMemoryFillWithParameters"};
inline constexpr Append<Kernel, const ze_group_count_t*, const void*> launch_with_parameters{
    "zeCommandListAppendLaunchKernelWithParameters"};
inline constexpr Append<Kernel, ze_group_count_t, sim::GroupSize, void**, const void*> launch_with_arguments{
    "zeCommandListAppendLaunchKernelWithArguments"};
inline constexpr Append<Count, List*> append_lists{"zeCommandListImmediateAppendCommandListsExp"};
inline constexpr Append<Count, List*, const void*> append_lists_with_parameters{
    "zeCommandListImmediateAppendCommandListsWithParameters"};
inline constexpr Api<List, List*> clone_list{"zeCommandListCreateCloneExp"};
inline constexpr Api<List, const sim::FlagsDesc*, std::uint64_t*> next_command_id{
    "zeCommandListGetNextCommandIdExp"};
inline constexpr Api<List, const sim::FlagsDesc*> update_commands{"zeCommandListUpdateMutableCommandsExp"};
inline constexpr Api<List, Count, std::uint64_t*, Kernel*> update_kernels{
    "zeCommandListUpdateMutableCommandKernelsExp"};

// Intel's extension functions, for Gpu::extension.
using GetIpcHandles = ze_result_t(Context, const void*, Count*, ze_ipc_mem_handle_t*);
using OpenIpcHandles = ze_result_t(Context, Device, Count, ze_ipc_mem_handle_t*, ze_ipc_memory_flags_t,
                                   void**);
using MapToHost = ze_result_t(Context, const void*, void**, void*);
using RegisterFreeCallback = ze_result_t(Context, sim::FreeCallbackDesc*, void*);

}  // namespace zemem::test::newer
