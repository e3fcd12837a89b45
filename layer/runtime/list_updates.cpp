#include "runtime/list_updates.hpp"

#include <cstring>

namespace zemem {
namespace {

std::vector<const newer::MutableArgumentDesc*> arguments_in(const newer::FlagsDesc* changes) {
  std::vector<const newer::MutableArgumentDesc*> arguments;
  for (const void* node = changes != nullptr ? changes->node.next : nullptr;
       (node = find_in_chain(node, newer::mutable_argument_type)) != nullptr; node = node_at(node).next)
    arguments.push_back(static_cast<const newer::MutableArgumentDesc*>(node));
  return arguments;
}

}  // namespace

ze_result_t ListUpdates::update(List list, DriverCall in_driver,
                                FunctionRef<bool(ListRecord&, Recording&)> change) {
  ListRecord* record = lists_.find(list);
  if (record == nullptr || record->immediate) {
    // The changed command belongs to a graph, and the layer cannot tell to which.
    services_.work.forget_graphs();
    return in_driver();
  }
  Recording& recording = record->commands.edit();
  const ze_result_t result = in_driver();
  if (result != ZE_RESULT_SUCCESS) return result;
  if (record->history) record->history->forget_arguments();
  bool is_followed = false;
  best_effort([&] { is_followed = change(*record, recording); });
  recording.is_incomplete |= !is_followed;
  return result;
}

ze_result_t ListUpdates::name_next_command(List list, const CommandId* id, DriverCall in_driver) {
  ListRecord* record = lists_.find(list);
  Recording* recording = record != nullptr && !record->immediate ? &record->commands.edit() : nullptr;
  const ze_result_t result = in_driver();
  if (result == ZE_RESULT_SUCCESS && recording != nullptr) recording->next_id = *id;
  return result;
}

ze_result_t ListUpdates::set_arguments(List list, const newer::FlagsDesc* changes, DriverCall in_driver) {
  const auto arguments = arguments_in(changes);
  const ListRecord* known = lists_.find(list);
  const Device* device = known != nullptr ? known->driver->facts.find(known->device) : nullptr;
  for (const newer::MutableArgumentDesc* argument : arguments) {
    Address pointer = 0;
    if (device == nullptr || argument->value == nullptr || argument->size != sizeof pointer) continue;
    std::memcpy(&pointer, argument->value, sizeof pointer);
    if (!known->driver->block_calls.may_be_mutable_argument(pointer, *device))
      return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  }
  return update(list, in_driver, [&](const ListRecord& record, Recording& recording) {
    return std::ranges::all_of(arguments, [&](const newer::MutableArgumentDesc* argument) {
      Command* command = recording.find(argument->command);
      if (command == nullptr) return false;
      std::erase_if(command->memory.blocks,
                    [&](const NamedBlock& block) { return block.argument == argument->index; });
      CommandCheck check("zeCommandListUpdateMutableCommandsExp", record.driver->heap,
                         services_.work.progress(), services_.diagnostics, {}, command->memory);
      if (argument->value != nullptr)
        check.pass_bytes(argument->index, {static_cast<const std::byte*>(argument->value), argument->size});
      return true;
    });
  });
}

// The program has to set all arguments of the new kernel in later updates.
ze_result_t ListUpdates::set_kernels(List list, std::span<const CommandId> ids,
                                     const ze_kernel_handle_t* kernels, DriverCall in_driver) {
  return update(list, in_driver, [&](const ListRecord& /*record*/, Recording& recording) {
    for (std::size_t index = 0; index < ids.size(); ++index) {
      Command* command = recording.find(ids[index]);
      if (command == nullptr) return false;
      command->memory = {{}, Reach::kernel, kernels_.indirect_access_of(kernels[index])};
    }
    return true;
  });
}

ze_result_t ListUpdates::set_signal(List list, CommandId id, ze_event_handle_t signal, DriverCall in_driver) {
  services_.work.note_recorded_signal(signal);
  bool is_followed = false;
  const ze_result_t result = update(list, in_driver, [&](const ListRecord& /*record*/, Recording& recording) {
    Command* command = recording.find(id);
    if (command != nullptr) command->signal = signal;
    return is_followed = command != nullptr;
  });
  if (!is_followed) services_.work.distrust(signal);
  return result;
}

ze_result_t ListUpdates::set_waits(List list, CommandId id, std::span<const ze_event_handle_t> waits,
                                   DriverCall in_driver) {
  return update(list, in_driver, [&](const ListRecord& /*record*/, Recording& recording) {
    Command* command = recording.find(id);
    if (command != nullptr) command->waits.assign(waits.begin(), waits.end());
    return command != nullptr;
  });
}

}  // namespace zemem
