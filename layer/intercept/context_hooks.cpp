// The Context table.
#include "check/leaks.hpp"
#include "intercept/block_calls.hpp"
#include "intercept/hooks.hpp"
#include "intercept/observe.hpp"
#include "intercept/reclaim.hpp"

namespace zemem {
namespace {

ze_result_t destroy_context(ze_context_handle_t context);

ze_result_t create_with(ze_driver_handle_t handle, ze_context_handle_t* context,
                        const DriverCall& in_driver) {
  const ze_result_t result = in_driver();
  if (result != ZE_RESULT_SUCCESS) return result;
  if (best_effort([&] { layer().drivers.add_context(*context, layer().drivers.of(handle)); })) return result;
  next_of<destroy_context>(*context);
  return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

ze_result_t create_context(ze_driver_handle_t driver, const ze_context_desc_t* desc,
                           ze_context_handle_t* context) {
  return run_hook([&] {
    return create_with(driver, context, [&] { return next_of<create_context>(driver, desc, context); });
  });
}

ze_result_t create_context_for(ze_driver_handle_t driver, const ze_context_desc_t* desc, std::uint32_t count,
                               ze_device_handle_t* devices, ze_context_handle_t* context) {
  return run_hook([&] {
    return create_with(driver, context,
                       [&] { return next_of<create_context_for>(driver, desc, count, devices, context); });
  });
}

// The driver frees nothing here: live blocks outlive their context, and can be freed through another.
void part_with(Driver& driver, ze_context_handle_t context) {
  Layer& state = layer();
  const LockGuard guard(driver.reclaim);
  best_effort([&] { check_live_red_zones(driver, context, "at zeContextDestroy"); });
  let_go(driver, context);
  best_effort([&] {
    if (state.settings.check == CheckMode::off) return;
    Leaks leaks;
    leaks.add(driver.pools, driver.ledger, state.records_all, context);
    leaks.report("at zeContextDestroy", state.reporting);
  });
  driver.ledger.for_each([&](Block& block) { block.is_orphaned |= block.context == context; });
  state.access.close_context(context);
  driver.pools.orphan(context);
  state.work.remove_all_of(context);
}

ze_result_t destroy_context(ze_context_handle_t context) {
  if (context == nullptr) return next_of<destroy_context>(context);
  return run_hook([&] {
    Drivers& drivers = layer().drivers;
    Driver& driver = drivers.of(context);
    part_with(driver, context);
    drivers.remove_context(context);
    const ze_result_t result = next_of<destroy_context>(context);
    if (result != ZE_RESULT_SUCCESS) drivers.add_context(context, driver);
    return result;
  });
}

ze_result_t make_resident(ze_context_handle_t context, ze_device_handle_t device, void* pointer,
                          std::size_t size) {
  return run_hook([&] {
    Driver& driver = layer().drivers.of(context);
    const auto in_driver = [&] { return next_of<make_resident>(context, device, pointer, size); };
    return with_block(driver, address_of(pointer), in_driver, [&](const BlockView& block) {
      mark_extras(driver, block);
      const ze_result_t result = driver.extras.make_resident(block, device, in_driver);
      if (const Device* known = driver.facts.find(device); known != nullptr && result == ZE_RESULT_SUCCESS)
        check_overcommit(*known);
      return result;
    });
  });
}

ze_result_t evict(ze_context_handle_t context, ze_device_handle_t device, void* pointer, std::size_t size) {
  return run_hook([&] {
    Driver& driver = layer().drivers.of(context);
    const auto in_driver = [&] { return next::evict(context, device, pointer, size); };
    return with_block(driver, address_of(pointer), in_driver, [&](const BlockView& block) {
      mark_extras(driver, block);
      return driver.extras.evict(block, device, in_driver);
    });
  });
}

}  // namespace

ZEMEM_HOOK_TABLE(Context) {
  using Table = ze_context_dditable_t;
  table.hook<create_context>(ZEMEM_ENTRY(Table, pfnCreate));
  table.hook<create_context_for>(ZEMEM_ENTRY(Table, pfnCreateEx, 1));
  table.hook<destroy_context>(ZEMEM_ENTRY(Table, pfnDestroy));
  table.hook<make_resident>(ZEMEM_ENTRY(Table, pfnMakeMemoryResident));
  table.hook(ZEMEM_ENTRY(Table, pfnEvictMemory), evict, next::evict);
}

}  // namespace zemem
