// The PhysicalMem and VirtualMem tables, and what the layer needs of sysman's.
#include "hooks/hook_table.hpp"
#include "provider/device_state.hpp"
#include "runtime/process_life.hpp"

namespace zemem {
namespace {

using newer::Context;
using Physical = ze_physical_mem_handle_t;

// call(HandleMemory&) makes the program's call.
template <typename Call>
ze_result_t with_memory_of(Context context, Call call) {
  if (context == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
  return run_hook([&] { return call(runtime().drivers.of(context).handle_memory); });
}

ze_result_t destroy_physical(Context context, Physical handle) {
  return with_memory_of(context, [&](HandleMemory& memory) {
    return memory.free("zePhysicalMemDestroy", {Kind::physical, handle},
                       [&] { return next_of<destroy_physical>(context, handle); });
  });
}

ze_result_t create_physical(Context context, ze_device_handle_t device, ze_physical_mem_desc_t* desc,
                            Physical* handle) {
  const auto in_driver = [&] { return next_of<create_physical>(context, device, desc, handle); };
  if (desc == nullptr || handle == nullptr) return in_driver();
  watch_exit();
  return with_memory_of(context, [&](HandleMemory& memory) {
    return memory.create_physical(context, device, *desc, handle, in_driver,
                                  [&] { return next_of<destroy_physical>(context, *handle); });
  });
}

ze_result_t reserve_virtual(Context context, const void* hint, std::size_t size, void** start) {
  const auto in_driver = [&] { return next_of<reserve_virtual>(context, hint, size, start); };
  return with_memory_of(context, [&](HandleMemory& memory) {
    return runtime().calls.make_with_retry({.function = "zeVirtualMemReserve", .size = size},
                                           [&] { return memory.reserve(context, start, size, in_driver); });
  });
}

ze_result_t free_virtual(Context context, const void* start, std::size_t size) {
  return with_memory_of(context, [&](HandleMemory& memory) {
    return memory.release({address_of(start), size},
                          [&] { return next_of<free_virtual>(context, start, size); });
  });
}

ze_result_t map_virtual(Context context, const void* start, std::size_t size, Physical physical,
                        std::size_t offset, ze_memory_access_attribute_t access) {
  const auto in_driver = [&] { return next_of<map_virtual>(context, start, size, physical, offset, access); };
  return with_memory_of(context, [&](HandleMemory& memory) {
    return runtime().calls.make_with_retry({.function = "zeVirtualMemMap", .size = size}, [&] {
      return memory.map({address_of(start), size}, in_driver);
    });
  });
}

ze_result_t unmap_virtual(Context context, const void* start, std::size_t size) {
  return with_memory_of(context, [&](HandleMemory& memory) {
    return memory.unmap({address_of(start), size},
                        [&] { return next_of<unmap_virtual>(context, start, size); });
  });
}

}  // namespace

ZEMEM_HOOK_TABLE(PhysicalMem) {
  table.hook<create_physical>(ZEMEM_ENTRY(ze_physical_mem_dditable_t, pfnCreate));
  table.hook<destroy_physical>(ZEMEM_ENTRY(ze_physical_mem_dditable_t, pfnDestroy));
}

ZEMEM_HOOK_TABLE(VirtualMem) {
  using Table = ze_virtual_mem_dditable_t;
  table.hook<reserve_virtual>(ZEMEM_ENTRY(Table, pfnReserve));
  table.hook<free_virtual>(ZEMEM_ENTRY(Table, pfnFree));
  table.hook<map_virtual>(ZEMEM_ENTRY(Table, pfnMap));
  table.hook<unmap_virtual>(ZEMEM_ENTRY(Table, pfnUnmap));
  table.watch<"zeVirtualMemSetAccessAttribute", Repeat::safe>(ZEMEM_ENTRY(Table, pfnSetAccessAttribute));
}

ZEMEM_HOOK_TABLE_OF(zes, Global) { table.keep(newer_entry::zesInit, next::sysman_init); }

ZEMEM_HOOK_TABLE_OF(zes, Driver) { table.keep(newer_entry::zesDriverGet, next::sysman_drivers); }

ZEMEM_HOOK_TABLE_OF(zes, Device) {
  using Table = zes_device_dditable_t;
  table.keep(newer_entry::zesDeviceGet, next::sysman_devices);
  table.keep(ZEMEM_ENTRY(Table, pfnGetProperties), next::sysman_properties);
  table.keep(ZEMEM_ENTRY(Table, pfnProcessesGetState), next::sysman_processes);
  table.keep(ZEMEM_ENTRY(Table, pfnEnumMemoryModules), next::sysman_memories);
}

ZEMEM_HOOK_TABLE_OF(zes, Memory) {
  table.keep(ZEMEM_ENTRY(zes_memory_dditable_t, pfnGetState), next::sysman_memory_state);
}

}  // namespace zemem
