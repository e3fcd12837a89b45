// Functions that are newer than the API 1.4 headers, found in the loader by name.
#pragma once

#include <dlfcn.h>

#include "api/newer_api.hpp"

namespace zemem::test::newer {

using namespace zemem::newer;

template <typename Function>
struct Call;

template <typename Result, typename... Arguments>
struct Call<Result (*)(Arguments...)> {
  const char* name;

  bool exists() const { return dlsym(RTLD_DEFAULT, name) != nullptr; }
  Result operator()(Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
  }
};

template <typename Function>
constexpr Call<Function> call(Entry<Function> entry) {
  return {entry.name};
}

inline constexpr auto sysman_init = call(newer_entry::zesInit);
inline constexpr auto init_drivers = call(newer_entry::zeInitDrivers);
inline constexpr auto default_context = call(newer_entry::zeDriverGetDefaultContext);
inline constexpr auto last_error = call(newer_entry::zeDriverGetLastErrorDescription);
inline constexpr auto ipc_handle_with_properties = call(newer_entry::zeMemGetIpcHandleWithProperties);
inline constexpr auto set_atomic_attributes = call(newer_entry::zeMemSetAtomicAccessAttributeExp);
inline constexpr auto get_atomic_attributes = call(newer_entry::zeMemGetAtomicAccessAttributeExp);
inline constexpr auto list_synchronize = call(newer_entry::zeCommandListHostSynchronize);
inline constexpr auto copy_with_parameters = call(newer_entry::zeCommandListAppendMemoryCopyWithParameters);
inline constexpr auto fill_with_parameters = call(newer_entry::zeCommandListAppendMemoryFillWithParameters);
inline constexpr auto launch_with_parameters =
    call(newer_entry::zeCommandListAppendLaunchKernelWithParameters);
inline constexpr auto launch_with_arguments = call(newer_entry::zeCommandListAppendLaunchKernelWithArguments);
inline constexpr auto append_lists = call(newer_entry::zeCommandListImmediateAppendCommandListsExp);
inline constexpr auto append_lists_with_parameters =
    call(newer_entry::zeCommandListImmediateAppendCommandListsWithParameters);
inline constexpr auto clone_list = call(newer_entry::zeCommandListCreateCloneExp);
inline constexpr auto next_command_id = call(newer_entry::zeCommandListGetNextCommandIdExp);
inline constexpr auto update_commands = call(newer_entry::zeCommandListUpdateMutableCommandsExp);
inline constexpr auto update_kernels = call(newer_entry::zeCommandListUpdateMutableCommandKernelsExp);
inline constexpr auto create_counter_based_event = call(newer_entry::zeEventCounterBasedCreate);
inline constexpr auto device_synchronize = call(newer_entry::zeDeviceSynchronize);

}  // namespace zemem::test::newer
