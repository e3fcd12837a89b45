// The library's only exports. A loader drops a driver that lacks a getter, even for a table left empty.
#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

template <auto... fill>
ze_result_t fill_table(std::uint32_t version, void* slots) {
  if (slots == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  if (ZE_MAJOR_VERSION(version) != 1 || version < ZE_API_VERSION_1_4) {
    return ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
  }
  constexpr std::uint32_t newest_known = ZE_MAKE_VERSION(1, 16);
  state().api_version = std::max(state().api_version, std::min(version, newest_known));
  (fill(Table{version, slots}), ...);
  return ZE_RESULT_SUCCESS;
}

}  // namespace

// The label gives the exported name, as the headers declare only some of them, each with its own type.
#define GETTER(api, table, ...)                                                            \
  __attribute__((visibility("default")))                                                   \
  ze_result_t api##table(std::uint32_t, void*) __asm__(#api "Get" #table "ProcAddrTable"); \
  ze_result_t api##table(std::uint32_t version, void* slots) {                             \
    return entry<fill_table<__VA_ARGS__>>(version, slots);                                 \
  }

GETTER(ze, Global, fill_global)
GETTER(ze, Driver, fill_driver)
GETTER(ze, Device, fill_device)
GETTER(ze, Context, fill_context, fill_residency)
GETTER(ze, Mem, fill_memory, fill_ipc)
GETTER(ze, MemExp, fill_memory_exp, fill_ipc_exp)
GETTER(ze, PhysicalMem, fill_physical_memory)
GETTER(ze, VirtualMem, fill_virtual_memory)
GETTER(ze, CommandQueue, fill_queue)
GETTER(ze, Fence, fill_fence)
GETTER(ze, EventPool, fill_event_pool)
GETTER(ze, Event, fill_event)
GETTER(ze, EventExp, fill_event_exp)
GETTER(ze, CommandList, fill_list, fill_image_copies, fill_launches)
GETTER(ze, CommandListExp, fill_list_exp, fill_mutable_launches)
GETTER(ze, Image, fill_image)
GETTER(ze, Module, fill_module)
GETTER(ze, ModuleBuildLog, fill_build_log)
GETTER(ze, Kernel, fill_kernel)
GETTER(ze, KernelExp, fill_kernel_exp)
GETTER(zes, Global, fill_sysman_global)
GETTER(zes, Driver, fill_sysman_driver)

GETTER(ze, Sampler)
GETTER(zes, Device)
GETTER(zes, Diagnostics)
GETTER(zes, Engine)
GETTER(zes, FabricPort)
GETTER(zes, Fan)
GETTER(zes, Firmware)
GETTER(zes, Frequency)
GETTER(zes, Led)
GETTER(zes, Memory)
GETTER(zes, Overclock)
GETTER(zes, PerformanceFactor)
GETTER(zes, Power)
GETTER(zes, Psu)
GETTER(zes, Ras)
GETTER(zes, Scheduler)
GETTER(zes, Standby)
GETTER(zes, Temperature)
GETTER(zet, CommandList)
GETTER(zet, Context)
GETTER(zet, Debug)
GETTER(zet, Device)
GETTER(zet, Kernel)
GETTER(zet, Metric)
GETTER(zet, MetricGroup)
GETTER(zet, MetricQuery)
GETTER(zet, MetricQueryPool)
GETTER(zet, MetricStreamer)
GETTER(zet, Module)
GETTER(zet, TracerExp)

}  // namespace zemem::sim
