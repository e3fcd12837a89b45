// The functions of whatever comes after this layer: another layer, the loader's fan-out, or a driver.
#pragma once

#include <level_zero/ze_ddi.h>

#include <cassert>

#include "api/newer_api.hpp"
#include "support/function_ref.hpp"
#include "support/lock.hpp"
#include "support/relaxed_atomic.hpp"

namespace zemem {

// The program's own call, passed on to the driver as it came.
using DriverCall = FunctionRef<ze_result_t()>;

// The loader may hand its tables over again while other threads call through them.
template <typename Function>
class NextFunction;

template <typename Result, typename... Parameters>
class NextFunction<Result (*)(Parameters...)> : public RelaxedAtomic<Result (*)(Parameters...)> {
 public:
  explicit operator bool() const { return this->get() != nullptr; }

  Result operator()(Parameters... arguments) const {
    assert(Lock::allows_slow_call());
    if (const auto function = this->get()) return function(arguments...);
    if constexpr (std::is_same_v<Result, ze_result_t>) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    return {};
  }
};

// The functions that the layer calls for its own purposes. A hook that only passes its call on stores its
// next function itself.
namespace next {

inline NextFunction<ze_pfnDriverGet_t> get_drivers;
inline NextFunction<ze_pfnDriverGetProperties_t> driver_properties;
inline NextFunction<ze_pfnDriverGetExtensionProperties_t> driver_extensions;
inline NextFunction<ze_pfnDriverGetExtensionFunctionAddress_t> extension_function;
inline NextFunction<newer::GetDefaultContext> default_context;
inline NextFunction<newer::GetLastErrorDescription> last_error;

inline NextFunction<ze_pfnDeviceGet_t> get_devices;
inline NextFunction<ze_pfnDeviceGetSubDevices_t> get_sub_devices;
inline NextFunction<ze_pfnDeviceGetProperties_t> device_properties;
inline NextFunction<ze_pfnDeviceGetMemoryProperties_t> device_memories;
inline NextFunction<ze_pfnDeviceGetCommandQueueGroupProperties_t> queue_groups;
inline NextFunction<newer::DeviceSynchronize> synchronize_device;

inline NextFunction<ze_pfnContextDestroy_t> destroy_context;
inline NextFunction<ze_pfnMemAllocShared_t> alloc_shared;
inline NextFunction<ze_pfnMemAllocDevice_t> alloc_device;
inline NextFunction<ze_pfnMemAllocHost_t> alloc_host;
inline NextFunction<ze_pfnMemFree_t> free;
inline NextFunction<ze_pfnMemFreeExt_t> free_with_policy;
inline NextFunction<ze_pfnMemGetAddressRange_t> address_range;
inline NextFunction<ze_pfnMemGetIpcHandle_t> ipc_handle;
inline NextFunction<ze_pfnMemOpenIpcHandle_t> open_ipc_handle;
inline NextFunction<ze_pfnMemCloseIpcHandle_t> close_ipc_handle;
inline NextFunction<newer::PutIpcHandle> put_ipc_handle;

inline NextFunction<ze_pfnCommandQueueCreate_t> create_queue;
inline NextFunction<ze_pfnCommandQueueDestroy_t> destroy_queue;
inline NextFunction<ze_pfnCommandQueueExecuteCommandLists_t> execute;
inline NextFunction<ze_pfnCommandQueueSynchronize_t> synchronize_queue;

inline NextFunction<ze_pfnCommandListCreate_t> create_list;
inline NextFunction<ze_pfnCommandListDestroy_t> destroy_list;
inline NextFunction<ze_pfnCommandListClose_t> close_list;
inline NextFunction<ze_pfnCommandListReset_t> reset_list;
inline NextFunction<ze_pfnCommandListAppendBarrier_t> append_barrier;
inline NextFunction<ze_pfnCommandListAppendMemoryCopy_t> append_copy;
inline NextFunction<ze_pfnCommandListAppendMemoryFill_t> append_fill;
inline NextFunction<ze_pfnCommandListAppendWriteGlobalTimestamp_t> append_timestamp;
inline NextFunction<newer::ListHostSynchronize> synchronize_list;

inline NextFunction<ze_pfnEventPoolCreate_t> create_event_pool;
inline NextFunction<ze_pfnEventPoolDestroy_t> destroy_event_pool;
inline NextFunction<ze_pfnEventCreate_t> create_event;
inline NextFunction<ze_pfnEventDestroy_t> destroy_event;
inline NextFunction<ze_pfnEventHostSynchronize_t> synchronize_event;
inline NextFunction<ze_pfnEventHostReset_t> reset_event;

inline NextFunction<ze_pfnFenceCreate_t> create_fence;
inline NextFunction<ze_pfnFenceDestroy_t> destroy_fence;
inline NextFunction<ze_pfnFenceHostSynchronize_t> synchronize_fence;
inline NextFunction<ze_pfnFenceReset_t> reset_fence;

inline NextFunction<ze_pfnKernelGetProperties_t> kernel_properties;

}  // namespace next
}  // namespace zemem
