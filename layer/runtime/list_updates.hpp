// Changes of a mutable list's recorded commands, which can get other kernels, arguments and events.
#pragma once

#include "runtime/command_lists.hpp"
#include "runtime/kernels.hpp"

namespace zemem {

// Each method takes the program's own call.
class ListUpdates {
 public:
  using List = ze_command_list_handle_t;
  using CommandId = Recording::CommandId;

  ListUpdates(const Services& services, CommandLists& lists, Kernels& kernels)
      : services_(services), lists_(lists), kernels_(kernels) {}

  // The call sets *id, for the next command that is appended.
  ze_result_t name_next_command(List list, const CommandId* id, DriverCall in_driver);
  ze_result_t set_arguments(List list, const newer::FlagsDesc* changes, DriverCall in_driver);
  ze_result_t set_kernels(List list, std::span<const CommandId> ids, const ze_kernel_handle_t* kernels,
                          DriverCall in_driver);
  ze_result_t set_signal(List list, CommandId id, ze_event_handle_t signal, DriverCall in_driver);
  ze_result_t set_waits(List list, CommandId id, std::span<const ze_event_handle_t> waits,
                        DriverCall in_driver);

 private:
  // `change` returns false if it did not find the command to change.
  ze_result_t update(List list, DriverCall in_driver, FunctionRef<bool(ListRecord&, Recording&)> change);

  const Services& services_;
  CommandLists& lists_;
  Kernels& kernels_;
};

}  // namespace zemem
