// The Context table.
#include "hooks/hook_table.hpp"

namespace zemem {
namespace {

using newer::Context;

ze_result_t create_context(ze_driver_handle_t driver, const ze_context_desc_t* desc, Context* context) {
  const auto in_driver = [&] { return next_of<create_context>(driver, desc, context); };
  return run_hook([&] {
    return runtime().calls.make_with_retry(
        {"zeContextCreate"}, [&] { return runtime().drivers.create_context(driver, context, in_driver); });
  });
}

ze_result_t create_context_for(ze_driver_handle_t driver, const ze_context_desc_t* desc, std::uint32_t count,
                               ze_device_handle_t* devices, Context* context) {
  const auto in_driver = [&] { return next_of<create_context_for>(driver, desc, count, devices, context); };
  return run_hook([&] {
    return runtime().calls.make_with_retry(
        {"zeContextCreateEx"}, [&] { return runtime().drivers.create_context(driver, context, in_driver); });
  });
}

ze_result_t destroy_context(Context context) {
  if (context == nullptr) return next::destroy_context(context);
  return run_hook([&] { return runtime().drivers.destroy_context(context); });
}

// SYCL makes this call for each of its device allocations.
ze_result_t make_resident(Context context, ze_device_handle_t device, void* pointer, std::size_t size) {
  const Range range{address_of(pointer), size};
  Driver* driver = runtime().drivers.known(context);
  if (driver != nullptr && driver->heap.try_make_resident(device, range)) return ZE_RESULT_SUCCESS;
  const auto in_driver = [&](Range sent) {
    return next_of<make_resident>(context, device, pointer_to(sent.base), sent.size);
  };
  return run_hook([&] {
    return runtime().calls.make_with_retry({"zeContextMakeMemoryResident", device, {range.base}, size}, [&] {
      return runtime().drivers.of(context).block_calls.make_resident(device, range, in_driver);
    });
  });
}

ze_result_t evict(Context context, ze_device_handle_t device, void* pointer, std::size_t size) {
  const auto in_driver = [&](Range sent) {
    return next_of<evict>(context, device, pointer_to(sent.base), sent.size);
  };
  return run_hook([&] {
    return runtime().calls.make_with_retry({"zeContextEvictMemory", device, {}, size}, [&] {
      return runtime().drivers.of(context).block_calls.evict(device, {address_of(pointer), size}, in_driver);
    });
  });
}

}  // namespace

ZEMEM_HOOK_TABLE(Context) {
  using Table = ze_context_dditable_t;
  table.hook<create_context>(ZEMEM_ENTRY(Table, pfnCreate));
  table.hook<create_context_for>(ZEMEM_ENTRY(Table, pfnCreateEx, 1));
  table.hook(ZEMEM_ENTRY(Table, pfnDestroy), destroy_context, next::destroy_context);
  table.hook<make_resident>(ZEMEM_ENTRY(Table, pfnMakeMemoryResident));
  table.hook<evict>(ZEMEM_ENTRY(Table, pfnEvictMemory));
  table.watch<"zeContextMakeImageResident", Repeat::safe>(ZEMEM_ENTRY(Table, pfnMakeImageResident));
  table.watch<"zeContextGetStatus", Repeat::never>(ZEMEM_ENTRY(Table, pfnGetStatus));
  table.watch<"zeContextSystemBarrier", Repeat::never>(ZEMEM_ENTRY(Table, pfnSystemBarrier));
}

}  // namespace zemem
