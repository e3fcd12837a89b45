// Command lists, with their copies, fills, barriers and hints.
#include <algorithm>

#include "simulator/intel_builds.hpp"
#include "simulator/tables.hpp"
#include "simulator/work/queues.hpp"

namespace zemem::sim {
namespace {

ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                        const ze_command_list_desc_t* desc, ze_command_list_handle_t* handle) {
  if (state().call_fails()) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  const bool is_in_order = (desc->flags & newer::in_order_list_flag) != 0;
  return hand_out(handle, new List{{}, {}, context, device, desc->commandQueueGroupOrdinal, is_in_order});
}

ze_result_t create_immediate_list(ze_context_handle_t context, ze_device_handle_t device,
                                  const ze_command_queue_desc_t* desc, ze_command_list_handle_t* handle) {
  if (state().call_fails()) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  const bool is_in_order = (desc->flags & newer::in_order_flag) != 0;
  return hand_out(handle, new List{{}, Queue(device, *desc), context, device, desc->ordinal, is_in_order});
}

ze_result_t clone_list(ze_command_list_handle_t list, ze_command_list_handle_t* clone) {
  if (object<List>(list).immediate) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  return hand_out(clone, new List(object<List>(list)));
}

ze_result_t reset_list(ze_command_list_handle_t list) {
  object<List>(list).commands.clear();
  return ZE_RESULT_SUCCESS;
}

ze_result_t synchronize_list(ze_command_list_handle_t list, std::uint64_t nanoseconds) {
  if (object<List>(list).is_capturing) return static_cast<ze_result_t>(newer::refused_during_graph_capture);
  auto& queue = object<List>(list).immediate;
  return queue ? queue->synchronize(nanoseconds) : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

// No graph is made. It only shows that a list cannot be waited for from now on.
ze_result_t begin_graph_capture(ze_command_list_handle_t list, const void* /*next*/) {
  object<List>(list).is_capturing = true;
  return ZE_RESULT_SUCCESS;
}

ze_result_t is_immediate(ze_command_list_handle_t list, ze_bool_t* immediate) {
  *immediate = object<List>(list).immediate ? 1 : 0;
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_immediate_index(ze_command_list_handle_t list, std::uint32_t* index) {
  const auto& queue = object<List>(list).immediate;
  if (!queue) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  *index = queue->index;
  return ZE_RESULT_SUCCESS;
}

ze_result_t append_barrier(ze_command_list_handle_t list, ze_event_handle_t signal, std::uint32_t count,
                           ze_event_handle_t* waits) {
  return object<List>(list).append({}, {signal, count, waits});
}

ze_result_t append_ranges_barrier(ze_command_list_handle_t list, std::uint32_t /*ranges*/,
                                  const std::size_t* /*sizes*/, const void** /*bases*/,
                                  ze_event_handle_t signal, std::uint32_t count, ze_event_handle_t* waits) {
  return append_barrier(list, signal, count, waits);
}

ze_result_t append_signal(ze_command_list_handle_t list, ze_event_handle_t event) {
  return append_barrier(list, event, 0, nullptr);
}

ze_result_t append_wait(ze_command_list_handle_t list, std::uint32_t count, ze_event_handle_t* waits) {
  return append_barrier(list, nullptr, count, waits);
}

ze_result_t append_event_reset(ze_command_list_handle_t list, ze_event_handle_t event) {
  if (object<EventRef>(event)->is_counter_based()) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  return object<List>(list).append({ResetEvent{object<EventRef>(event)}}, {});
}

ze_result_t append_time(ze_command_list_handle_t list, std::uint64_t* to, ze_event_handle_t signal,
                        std::uint32_t count, ze_event_handle_t* waits) {
  return object<List>(list).append({WriteTime{address_of(to)}}, {signal, count, waits});
}

ze_result_t append_event_times(ze_command_list_handle_t list, std::uint32_t event_count,
                               ze_event_handle_t* events, void* to, const std::size_t* offsets,
                               ze_event_handle_t signal, std::uint32_t count, ze_event_handle_t* waits) {
  WriteEventTimes write;
  offsets = static_cast<const std::size_t*>(pointer_to(address_used(BaseUse::timestamp_offsets, offsets)));
  const Address results = address_used(BaseUse::timestamp_results, to);
  for (std::uint32_t index = 0; index < event_count; ++index) {
    const Bytes offset = offsets != nullptr ? offsets[index] : index * sizeof(ze_kernel_timestamp_result_t);
    write.targets.emplace_back(object<EventRef>(events[index]), results + offset);
  }
  return object<List>(list).append({std::move(write)}, {signal, count, waits});
}

ze_result_t append_copy(ze_command_list_handle_t list, void* to, const void* from, std::size_t size,
                        ze_event_handle_t signal, std::uint32_t count, ze_event_handle_t* waits) {
  return object<List>(list).append({Copy{{address_of(to)}, {address_of(from)}, size}},
                                   {signal, count, waits});
}

ze_result_t append_copy_with(ze_command_list_handle_t list, void* to, const void* from, std::size_t size,
                             const void* /*next*/, ze_event_handle_t signal, std::uint32_t count,
                             ze_event_handle_t* waits) {
  return append_copy(list, to, from, size, signal, count, waits);
}

ze_result_t append_copy_from_context(ze_command_list_handle_t list, void* to, ze_context_handle_t /*context*/,
                                     const void* from, std::size_t size, ze_event_handle_t signal,
                                     std::uint32_t count, ze_event_handle_t* waits) {
  return append_copy(list, to, from, size, signal, count, waits);
}

ze_result_t append_copy_region(ze_command_list_handle_t list, void* to, const ze_copy_region_t* to_box,
                               std::uint32_t to_pitch, std::uint32_t to_slice_pitch, const void* from,
                               const ze_copy_region_t* from_box, std::uint32_t from_pitch,
                               std::uint32_t from_slice_pitch, ze_event_handle_t signal, std::uint32_t count,
                               ze_event_handle_t* waits) {
  // A depth of 0 means two dimensions, and then the slice pitches are ignored.
  const auto rows = [&](const void* base, const ze_copy_region_t& box, Bytes pitch, Bytes slice_pitch) {
    if (object<List>(list).ordinal == copy_only_ordinal)
      base = pointer_to(address_used(BaseUse::copy_engine_region, base));
    return rows_at(base, box.originX, box.originY, box.originZ, pitch, box.depth == 0 ? 0 : slice_pitch);
  };
  const Copy copy{rows(to, *to_box, to_pitch, to_slice_pitch),
                  rows(from, *from_box, from_pitch, from_slice_pitch), from_box->width, from_box->height,
                  std::max(from_box->depth, 1U)};
  return object<List>(list).append({copy}, {signal, count, waits});
}

ze_result_t append_fill(ze_command_list_handle_t list, void* to, const void* pattern,
                        std::size_t pattern_size, std::size_t size, ze_event_handle_t signal,
                        std::uint32_t count, ze_event_handle_t* waits) {
  const Range range{address_of(to), size};
  if (!state().heap.is_backed(range) && !state().heap.is_red_zone(range))
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  if (pattern_size == 0) return ZE_RESULT_ERROR_INVALID_SIZE;
  const auto* bytes = static_cast<const std::byte*>(pattern);
  return object<List>(list).append({Fill{range, {bytes, bytes + pattern_size}}}, {signal, count, waits});
}

ze_result_t append_fill_with(ze_command_list_handle_t list, void* to, const void* pattern,
                             std::size_t pattern_size, std::size_t size, const void* /*next*/,
                             ze_event_handle_t signal, std::uint32_t count, ze_event_handle_t* waits) {
  return append_fill(list, to, pattern, pattern_size, size, signal, count, waits);
}

ze_result_t append_prefetch(ze_command_list_handle_t /*list*/, const void* pointer, std::size_t /*size*/) {
  return state().heap.live(pointer) != nullptr ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t append_advice(ze_command_list_handle_t /*list*/, ze_device_handle_t /*device*/,
                          const void* pointer, std::size_t /*size*/, ze_memory_advice_t advice) {
  Allocation* allocation = state().heap.live(pointer);
  if (allocation == nullptr) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  allocation->advice |= 1U << (advice % 31U);
  return ZE_RESULT_SUCCESS;
}

ze_result_t append_lists(ze_command_list_handle_t handle, std::uint32_t list_count,
                         ze_command_list_handle_t* lists, ze_event_handle_t signal, std::uint32_t count,
                         ze_event_handle_t* waits) {
  if (!object<List>(handle).immediate) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  // A barrier at each end takes the events.
  std::vector<Command> batch(1);
  for (auto* list : std::span(lists, list_count)) {
    const auto& commands = object<List>(list).commands;
    batch.insert(batch.end(), commands.begin(), commands.end());
  }
  batch.emplace_back();
  return object<List>(handle).append_all(batch, {signal, count, waits});
}

ze_result_t append_lists_with(ze_command_list_handle_t handle, std::uint32_t list_count,
                              ze_command_list_handle_t* lists, const void* /*next*/, ze_event_handle_t signal,
                              std::uint32_t count, ze_event_handle_t* waits) {
  return append_lists(handle, list_count, lists, signal, count, waits);
}

}  // namespace

void fill_list(Table table) {
  auto& list = table.as<ze_command_list_dditable_t>();
  list.pfnCreate = entry<create_list>;
  list.pfnCreateImmediate = entry<create_immediate_list>;
  list.pfnDestroy = entry<destroy<List, ze_command_list_handle_t>>;
  list.pfnClose = succeed;
  list.pfnReset = entry<reset_list>;
  list.pfnAppendBarrier = entry<append_barrier>;
  list.pfnAppendMemoryRangesBarrier = entry<append_ranges_barrier>;
  list.pfnAppendSignalEvent = entry<append_signal>;
  list.pfnAppendWaitOnEvents = entry<append_wait>;
  list.pfnAppendEventReset = entry<append_event_reset>;
  list.pfnAppendWriteGlobalTimestamp = entry<append_time>;
  list.pfnAppendQueryKernelTimestamps = entry<append_event_times>;
  list.pfnAppendMemoryCopy = entry<append_copy>;
  list.pfnAppendMemoryCopyFromContext = entry<append_copy_from_context>;
  list.pfnAppendMemoryCopyRegion = entry<append_copy_region>;
  list.pfnAppendMemoryFill = entry<append_fill>;
  list.pfnAppendMemoryPrefetch = entry<append_prefetch>;
  list.pfnAppendMemAdvise = entry<append_advice>;
  table.put(newer_entry::zeCommandListHostSynchronize, entry<synchronize_list>);
  table.put(newer_entry::zeCommandListGetDeviceHandle, getter<&List::device>);
  table.put(newer_entry::zeCommandListGetContextHandle, getter<&List::context>);
  table.put(newer_entry::zeCommandListGetOrdinal, getter<&List::ordinal>);
  table.put(newer_entry::zeCommandListImmediateGetIndex, entry<get_immediate_index>);
  table.put(newer_entry::zeCommandListIsImmediate, entry<is_immediate>);
  table.put(newer_entry::zeCommandListAppendMemoryCopyWithParameters, entry<append_copy_with>);
  table.put(newer_entry::zeCommandListAppendMemoryFillWithParameters, entry<append_fill_with>);
  table.put(newer_entry::zeCommandListImmediateAppendCommandListsWithParameters, entry<append_lists_with>);
}

void fill_list_exp(Table table) {
  table.put(newer_entry::zeCommandListCreateCloneExp, entry<clone_list>);
  table.put(newer_entry::zeCommandListImmediateAppendCommandListsExp, entry<append_lists>);
}

void* list_extension(std::string_view name) {
  if (!acts_as_intels_driver()) return nullptr;
  return offer<begin_graph_capture>(newer_extension::zeCommandListBeginGraphCaptureExp, name);
}

}  // namespace zemem::sim
