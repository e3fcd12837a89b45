// The library's exports to Level Zero. A loader drops a driver that lacks a getter, even for a table left
// empty.
#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

// Its callers pass arguments, which the calling convention lets it ignore.
ze_result_t unsupported() { return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE; }

// Fills the entries that are still empty. Otherwise a loader with several drivers would return UNINITIALIZED
// for them, and a layer that does not check for null would crash. The numbers are pairs: a minor version of
// the API, and the length of the table from that version on.
template <std::uint32_t... numbers>
void refuse_rest(Table table) {
  constexpr std::array growth{numbers...};
  std::size_t length = 0;
  for (std::size_t pair = 0; pair < growth.size(); pair += 2) {
    if (ZE_MINOR_VERSION(table.version) >= growth[pair]) length = growth[pair + 1];
  }
  for (auto*& slot : std::span(static_cast<decltype(&unsupported)*>(table.slots), length)) {
    if (slot == nullptr) slot = unsupported;
  }
}

template <auto... fill>
ze_result_t fill_table(const char* name, std::uint32_t version, void* slots) {
  if (slots == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  if (ZE_MAJOR_VERSION(version) != 1 || version < ZE_API_VERSION_1_4) {
    return ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
  }
  constexpr std::uint32_t newest_known = ZE_MAKE_VERSION(1, 16);
  state().api_version = std::max(state().api_version, std::min(version, newest_known));
  (fill(Table{version, slots}), ...);
  wrap_entries(name, {version, slots});
  return ZE_RESULT_SUCCESS;
}

}  // namespace

// The asm label sets the exported name, because the headers declare only some of the getters, each with its
// own type.
#define GETTER(api, table, ...)                                                            \
  __attribute__((visibility("default")))                                                   \
  ze_result_t api##table(std::uint32_t, void*) __asm__(#api "Get" #table "ProcAddrTable"); \
  ze_result_t api##table(std::uint32_t version, void* slots) {                             \
    return entry<fill_table<__VA_ARGS__>>(#api #table, version, slots);                    \
  }

GETTER(ze, Global, fill_global)
GETTER(ze, Driver, fill_driver, refuse_rest<4, 6, 6, 7, 13, 8, 14, 9>)
GETTER(ze, Device, fill_device, fill_compute_queries,
       refuse_rest<4, 18, 7, 19, 12, 21, 13, 22, 14, 23, 15, 24, 16, 27, 17, 28>)
GETTER(ze, Context, fill_context, fill_residency, refuse_rest<4, 9>)
GETTER(ze, Mem, fill_memory, fill_ipc, refuse_rest<4, 10, 6, 11, 9, 12, 15, 13>)
GETTER(ze, MemExp, fill_memory_exp, fill_ipc_exp)
GETTER(ze, PhysicalMem, fill_physical_memory, refuse_rest<4, 2, 15, 3>)
GETTER(ze, VirtualMem, fill_virtual_memory, refuse_rest<4, 7>)
GETTER(ze, CommandQueue, fill_queue, refuse_rest<4, 4, 9, 6, 17, 9>)
GETTER(ze, Fence, fill_fence, refuse_rest<4, 5>)
GETTER(ze, EventPool, fill_event_pool, refuse_rest<4, 5, 6, 6, 9, 8>)
GETTER(ze, Event, fill_event, refuse_rest<4, 7, 6, 8, 9, 11, 15, 16, 17, 17>)
GETTER(ze, EventExp, fill_event_exp, refuse_rest<4, 1>)
GETTER(ze, CommandList, fill_list, fill_image_copies, fill_launches,
       refuse_rest<4, 28, 6, 29, 9, 34, 12, 36, 14, 38, 16, 41, 17, 52>)
GETTER(ze, CommandListExp, fill_list_exp, fill_mutable_launches, refuse_rest<9, 6, 10, 8, 17, 9>)
GETTER(ze, Image, fill_image, refuse_rest<4, 4, 5, 5>)
GETTER(ze, Module, fill_module, refuse_rest<4, 9>)
GETTER(ze, ModuleBuildLog, fill_build_log, refuse_rest<4, 2>)
GETTER(ze, Kernel, fill_kernel, refuse_rest<4, 12>)
GETTER(ze, KernelExp, fill_kernel_exp, refuse_rest<4, 2, 11, 3, 14, 4>)
GETTER(zes, Global, fill_sysman_global)
GETTER(zes, Driver, fill_sysman_driver, refuse_rest<4, 2>)
GETTER(zes, Device, fill_sysman_device, refuse_rest<4, 29>)
GETTER(zes, Memory, fill_sysman_memory, refuse_rest<4, 3>)

GETTER(ze, DeviceExp, refuse_rest<4, 1>)
GETTER(ze, ImageExp, fill_image_exp, refuse_rest<4, 2, 9, 3>)
GETTER(ze, Sampler, fill_sampler, refuse_rest<4, 2>)
GETTER(zes, Diagnostics, refuse_rest<4, 3>)
GETTER(zes, Engine, refuse_rest<4, 2>)
GETTER(zes, FabricPort, refuse_rest<4, 6>)
GETTER(zes, Fan, refuse_rest<4, 6>)
GETTER(zes, Firmware, refuse_rest<4, 2>)
GETTER(zes, Frequency, refuse_rest<4, 17>)
GETTER(zes, Led, refuse_rest<4, 4>)
GETTER(zes, Overclock)
GETTER(zes, PerformanceFactor, refuse_rest<4, 3>)
GETTER(zes, Power, refuse_rest<4, 8>)
GETTER(zes, Psu, refuse_rest<4, 2>)
GETTER(zes, Ras, refuse_rest<4, 4>)
GETTER(zes, Scheduler, refuse_rest<4, 8>)
GETTER(zes, Standby, refuse_rest<4, 3>)
GETTER(zes, Temperature, refuse_rest<4, 4>)
GETTER(zet, CommandList, refuse_rest<4, 4>)
GETTER(zet, Context, refuse_rest<4, 1>)
GETTER(zet, Debug, refuse_rest<4, 11>)
GETTER(zet, Device, refuse_rest<4, 1>)
GETTER(zet, Kernel, refuse_rest<4, 1>)
GETTER(zet, Metric, refuse_rest<4, 2>)
GETTER(zet, MetricGroup, refuse_rest<4, 3>)
GETTER(zet, MetricQuery, refuse_rest<4, 4>)
GETTER(zet, MetricQueryPool, refuse_rest<4, 2>)
GETTER(zet, MetricStreamer, refuse_rest<4, 3>)
GETTER(zet, Module, refuse_rest<4, 1>)
GETTER(zet, TracerExp, refuse_rest<4, 5>)

}  // namespace zemem::sim
