#include "runtime/handle_memory.hpp"

#include "runtime/process_life.hpp"
#include "telemetry/shortage_findings.hpp"

namespace zemem {

ze_result_t HandleMemory::allocate(std::string_view function, Segment wanted,
                                   const HandleBlocks::Calls& calls) {
  const CallTrace::Timer timer(services_.trace, function);
  ThreadState& thread = services_.view.threads.current();
  wanted.stack = services_.diagnostics.stacks.capture();
  name_if_finalising(wanted.stack);
  const Allocation allocation = heap_.allocate_by_handle(wanted, calls);
  const Range range = allocation.ok() ? allocation.block.range : wanted.range;
  if (allocation.ok()) services_.diagnostics.run_log.count_block();
  if (is_out_of_memory(allocation.result)) {
    report_failure(services_.view, heap_.facts(),
                   {function, wanted.owner, allocation, wanted.range.size, wanted.held_bytes()});
  } else if (allocation.ok() && wanted.owner.device_index()) {
    allocations_.check_overcommit(*wanted.owner.device);
  }
  {
    const ThreadState::Access access(thread);
    thread.calls.push({allocation.ok() ? address_of(calls.handle()) : 0, range.size, wanted.owner.kind});
  }
  services_.trace.add_call(function, wanted.owner, range, allocation.result);
  return allocation.result;
}

ze_result_t HandleMemory::free(std::string_view function, HandleBlocks::Key key, DriverCall in_driver) {
  const std::optional<Segment> segment = heap_.find_by_handle(key);
  if (!segment) return in_driver();
  const CallTrace::Timer timer(services_.trace, function);
  const ze_result_t result = heap_.free_by_handle(key, in_driver);
  services_.trace.add_call(function, segment->owner, segment->range, result);
  return result;
}

ze_result_t HandleMemory::create_physical(Context context, ze_device_handle_t device,
                                          const ze_physical_mem_desc_t& desc,
                                          const ze_physical_mem_handle_t* handle, DriverCall create,
                                          DriverCall destroy) {
  const bool is_on_host = (desc.flags & newer::physical_on_host_flag) != 0;
  const Segment wanted{
      .range = {0, desc.size},
      .owner = {Kind::physical, is_on_host ? nullptr : heap_.facts().find(device)},
      .context = context,
      .is_import = find_in_chain(desc.pNext, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD) != nullptr};
  return allocate("zePhysicalMemCreate", wanted,
                  {[&](Segment& /*made*/) { return create(); }, [&] { return *handle; }, destroy});
}

ze_result_t HandleMemory::open_ipc(std::string_view function, Context context, ze_device_handle_t device,
                                   void* const* pointer, DriverCall open) {
  const auto create = [&](Segment& made) {
    const ze_result_t result = open();
    if (result == ZE_RESULT_SUCCESS) made.range = Provider::rest_of_allocation(context, address_of(*pointer));
    return result;
  };
  // The memory belongs to the other process. No budget can refuse it, so the call is never undone.
  const Segment wanted{
      .owner = {Kind::ipc, heap_.facts().find(device)}, .context = context, .is_import = true};
  return allocate(function, wanted, {create, [&] { return *pointer; }, [] { return ZE_RESULT_SUCCESS; }});
}

ze_result_t HandleMemory::reserve(Context context, void* const* start, Bytes size, DriverCall in_driver) {
  const ze_result_t result = in_driver();
  if (result == ZE_RESULT_SUCCESS && services_.checks.finds_mistakes) {
    best_effort([&] {
      virtual_ranges_.reserve({address_of(*start), size}, context, services_.diagnostics.stacks.capture());
    });
  }
  return result;
}

// If the driver then refuses the release, the only harm is that the range is no longer checked.
ze_result_t HandleMemory::release(Range range, DriverCall in_driver) {
  if (range.end() > range.base) virtual_ranges_.release(range);
  return in_driver();
}

ze_result_t HandleMemory::map(Range range, DriverCall in_driver) {
  const ze_result_t result = in_driver();
  if (result != ZE_RESULT_SUCCESS || !virtual_ranges_.is_in_use()) return result;
  // If a mapping went unrecorded, a correct copy to it would be refused. So on failure all ranges are
  // forgotten.
  if (!best_effort([&] { virtual_ranges_.map(range); })) virtual_ranges_.forget_all();
  return result;
}

ze_result_t HandleMemory::unmap(Range range, DriverCall in_driver) {
  const ze_result_t result = in_driver();
  if (result == ZE_RESULT_SUCCESS) best_effort([&] { virtual_ranges_.unmap(range); });
  return result;
}

}  // namespace zemem
