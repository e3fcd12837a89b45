// The CommandList table's copies, fills and advice.
#include "hooks/command_list.hpp"

namespace zemem {
namespace {

using newer::Event;
using newer::List;

Region region_of(const void* pointer, const ze_copy_region_t& region, Bytes pitch, Bytes slice_pitch) {
  // A depth of 0 is a 2D copy, which has no slice pitch.
  if (region.depth == 0) slice_pitch = 0;
  const Address first =
      address_of(pointer) + region.originZ * slice_pitch + region.originY * pitch + region.originX;
  return {first, region.width, region.height, std::max(region.depth, 1U), pitch, slice_pitch};
}

ze_result_t copy(List list, void* to, const void* from, std::size_t size, Event signal, std::uint32_t count,
                 Event* waits) {
  return append({"zeCommandListAppendMemoryCopy", list, signals_of(signal, count, waits)},
                copying(to, from, size),
                [&] { return next::append_copy(list, to, from, size, signal, count, waits); });
}

ze_result_t copy_with_parameters(List list, void* to, const void* from, std::size_t size, const void* chain,
                                 Event signal, std::uint32_t count, Event* waits) {
  return append({"zeCommandListAppendMemoryCopyWithParameters", list, signals_of(signal, count, waits)},
                copying(to, from, size), [&] {
                  return next_of<copy_with_parameters>(list, to, from, size, chain, signal, count, waits);
                });
}

ze_result_t copy_from_context(List list, void* to, ze_context_handle_t source, const void* from,
                              std::size_t size, Event signal, std::uint32_t count, Event* waits) {
  const auto describe = [&](CommandCheck& check) {
    check.allow(source);
    copying(to, from, size)(check);
  };
  return append(
      {"zeCommandListAppendMemoryCopyFromContext", list, signals_of(signal, count, waits)}, describe,
      [&] { return next_of<copy_from_context>(list, to, source, from, size, signal, count, waits); });
}

ze_result_t copy_region(List list, void* to, const ze_copy_region_t* to_region, std::uint32_t to_pitch,
                        std::uint32_t to_slice_pitch, const void* from, const ze_copy_region_t* from_region,
                        std::uint32_t from_pitch, std::uint32_t from_slice_pitch, Event signal,
                        std::uint32_t count, Event* waits) {
  const Append call{"zeCommandListAppendMemoryCopyRegion", list, signals_of(signal, count, waits)};
  const auto in_driver = [&] {
    return next_of<copy_region>(list, to, to_region, to_pitch, to_slice_pitch, from, from_region, from_pitch,
                                from_slice_pitch, signal, count, waits);
  };
  if (to_region == nullptr || from_region == nullptr) return append(call, in_driver);
  const Region written = region_of(to, *to_region, to_pitch, to_slice_pitch);
  const Region read = region_of(from, *from_region, from_pitch, from_slice_pitch);
  return append(
      call, [&](CommandCheck& check) { check.copy(written, address_of(to), read, address_of(from)); },
      [&](PooledOperands& operands) { return operands.copy_region(list, written, read, call.signals); },
      in_driver);
}

ze_result_t fill(List list, void* to, const void* pattern, std::size_t pattern_size, std::size_t size,
                 Event signal, std::uint32_t count, Event* waits) {
  return append(
      {"zeCommandListAppendMemoryFill", list, signals_of(signal, count, waits)}, writing(to, size),
      [&] { return next::append_fill(list, to, pattern, pattern_size, size, signal, count, waits); });
}

ze_result_t fill_with_parameters(List list, void* to, const void* pattern, std::size_t pattern_size,
                                 std::size_t size, const void* chain, Event signal, std::uint32_t count,
                                 Event* waits) {
  return append({"zeCommandListAppendMemoryFillWithParameters", list, signals_of(signal, count, waits)},
                writing(to, size), [&] {
                  return next_of<fill_with_parameters>(list, to, pattern, pattern_size, size, chain, signal,
                                                       count, waits);
                });
}

ze_result_t write_timestamp(List list, std::uint64_t* to, Event signal, std::uint32_t count, Event* waits) {
  return append({"zeCommandListAppendWriteGlobalTimestamp", list, signals_of(signal, count, waits)},
                writing(to, sizeof *to),
                [&] { return next::append_timestamp(list, to, signal, count, waits); });
}

ze_result_t query_timestamps(List list, std::uint32_t results, Event* events, void* to,
                             const std::size_t* offsets, Event signal, std::uint32_t count, Event* waits) {
  const auto describe = [&](CommandCheck& check) {
    constexpr Bytes result_size = sizeof(ze_kernel_timestamp_result_t);
    if (results == 0) return;
    const Bytes last =
        offsets != nullptr ? *std::max_element(offsets, offsets + results) : (results - 1) * result_size;
    check.touch(Access::write, {address_of(to), last + result_size}, address_of(to));
  };
  const Append call{"zeCommandListAppendQueryKernelTimestamps", list, signals_of(signal, count, waits)};
  const auto instead = [&](PooledOperands& operands) {
    return operands.query_timestamps(
        list, {results, to, offsets}, call.signals, [&](void* memory, const Signals& own) {
          return next_of<query_timestamps>(list, results, events, memory, nullptr, own.signal,
                                           own.wait_count(), own.wait_events());
        });
  };
  return append(call, describe, instead, [&] {
    return next_of<query_timestamps>(list, results, events, to, offsets, signal, count, waits);
  });
}

ze_result_t advise(List list, ze_device_handle_t device, const void* pointer, std::size_t size,
                   ze_memory_advice_t advice) {
  const auto in_driver = [&] { return next_of<advise>(list, device, pointer, size, advice); };
  return run_hook([&] {
    return runtime().lists.append_advice({"zeCommandListAppendMemAdvise", list}, address_of(pointer),
                                         in_driver);
  });
}

}  // namespace

void hook_copies(const HookTable& table) {
  using Table = ze_command_list_dditable_t;
  table.hook(ZEMEM_ENTRY(Table, pfnAppendMemoryCopy), copy, next::append_copy);
  table.hook(ZEMEM_ENTRY(Table, pfnAppendMemoryFill), fill, next::append_fill);
  table.hook<copy_region>(ZEMEM_ENTRY(Table, pfnAppendMemoryCopyRegion));
  table.hook<copy_from_context>(ZEMEM_ENTRY(Table, pfnAppendMemoryCopyFromContext));
  table.hook(ZEMEM_ENTRY(Table, pfnAppendWriteGlobalTimestamp), write_timestamp, next::append_timestamp);
  table.hook<query_timestamps>(ZEMEM_ENTRY(Table, pfnAppendQueryKernelTimestamps));
  table.hook<advise>(ZEMEM_ENTRY(Table, pfnAppendMemAdvise));
  table.hook<copy_with_parameters>(newer_entry::zeCommandListAppendMemoryCopyWithParameters);
  table.hook<fill_with_parameters>(newer_entry::zeCommandListAppendMemoryFillWithParameters);
}

}  // namespace zemem
