#include "simulator/work/queues.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "simulator/intel_builds.hpp"
#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

ze_result_t create_queue(ze_context_handle_t /*context*/, ze_device_handle_t device,
                         const ze_command_queue_desc_t* desc, ze_command_queue_handle_t* handle) {
  if (state().call_fails()) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  return hand_out(handle, new Queue(device, *desc));
}

ze_result_t execute_lists(ze_command_queue_handle_t queue, std::uint32_t count,
                          ze_command_list_handle_t* lists, ze_fence_handle_t fence) {
  std::vector<Command> commands;
  for (auto* handle : std::span(lists, count)) {
    const List& list = object<List>(handle);
    if (list.immediate) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    commands.insert(commands.end(), list.commands.begin(), list.commands.end());
  }
  if (state().call_fails()) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  if (fence != nullptr)
    commands.push_back({.signal = object<EventRef>(fence)->signal, .clears_signal = true, .is_fence = true});
  return object<Queue>(queue).submit(commands);
}

ze_result_t synchronize_queue(ze_command_queue_handle_t queue, std::uint64_t nanoseconds) {
  return object<Queue>(queue).synchronize(nanoseconds);
}

// Intel's driver says that it is out of memory when it cannot map a peer's memory for a command.
bool names_unreachable_peer(const Action& action, const Device& device) {
  const auto is_unreachable = [&](Address address) {
    const Allocation* allocation = state().heap.holding(address);
    return allocation != nullptr && allocation->type == ZE_MEMORY_TYPE_DEVICE &&
           allocation->device != nullptr && allocation->device->root != device.root;
  };
  if (const auto* copy = std::get_if<Copy>(&action))
    return is_unreachable(copy->to.first) || is_unreachable(copy->from.first);
  const auto* fill = std::get_if<Fill>(&action);
  return fill != nullptr && is_unreachable(fill->range.base);
}

}  // namespace

Queue::Queue(ze_device_handle_t device, const ze_command_queue_desc_t& desc)
    : ordinal(desc.ordinal),
      index(desc.index),
      stream_(state().config.one_engine ? object<Device>(device).root->stream : std::make_shared<Stream>()),
      progress_(std::make_shared<Progress>(Progress{&object<Device>(device)})),
      synchronous_(desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS) {}

ze_result_t Queue::submit(std::span<const Command> commands) {
  state().scheduler.submit(stream_, progress_, commands);
  return synchronous_ ? synchronize(UINT64_MAX) : ZE_RESULT_SUCCESS;
}

ze_result_t Queue::synchronize(std::uint64_t nanoseconds) {
  const auto progress = progress_;  // another thread may destroy the queue meanwhile
  ++progress->waiting_threads;
  const ze_result_t result = state().wait(nanoseconds, Backlog{{{stream_, progress->last_job}}});
  --progress->waiting_threads;
  return std::exchange(progress->faulted, false) ? ZE_RESULT_ERROR_DEVICE_LOST : result;
}

// Only an in-order list has a counter, and the event's flags say which kinds of list may signal it.
bool List::can_signal(const Event& event) const {
  const std::uint32_t needed =
      immediate ? newer::counter_for_immediate_flag : newer::counter_for_regular_flag;
  return !event.is_counter_based() || (is_in_order && (event.counter_flags & needed) != 0);
}

ze_result_t List::append_all(std::span<Command> batch, Events events) {
  for (const Command& command : batch) {
    if (!state().config.peer_access && names_unreachable_peer(command.action, object<Device>(device)))
      return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    if (ordinal == copy_only_ordinal && std::holds_alternative<Launch>(command.action))
      return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  Event* signalled = events.signal != nullptr ? object<EventRef>(events.signal).get() : nullptr;
  if (signalled != nullptr && !can_signal(*signalled)) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  // Intel's driver changes an immediate list both in an append and in a wait, and takes no lock, so the two
  // must not overlap.
  if (immediate && immediate->is_waited_for() && acts_as_intels_driver()) ++state().counters.faults;
  if (immediate && state().call_fails()) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;

  for (auto* event : std::span(events.waits, events.wait_count))
    batch.front().waits.push_back(object<EventRef>(event)->signal);
  if (signalled != nullptr) {
    if (signalled->is_counter_based()) signalled->signal = std::make_shared<Signal>();
    batch.back().signal = signalled->signal;
    batch.back().clears_signal = signalled->is_counter_based();
  }
  if (immediate) return immediate->submit(batch);
  std::ranges::move(batch, std::back_inserter(commands));
  return ZE_RESULT_SUCCESS;
}

void fill_queue(Table table) {
  auto& queue = table.as<ze_command_queue_dditable_t>();
  queue.pfnCreate = entry<create_queue>;
  queue.pfnDestroy = entry<destroy<Queue, ze_command_queue_handle_t>>;
  queue.pfnExecuteCommandLists = entry<execute_lists>;
  queue.pfnSynchronize = entry<synchronize_queue>;
  table.put(newer_entry::zeCommandQueueGetOrdinal, getter<&Queue::ordinal>);
  table.put(newer_entry::zeCommandQueueGetIndex, getter<&Queue::index>);
}

}  // namespace zemem::sim
