// The program's command lists and queues. For each append and submission, this checks the memory that the
// command names, and records the command in the WorkModel.
#pragma once

#include "runtime/driver_calls.hpp"
#include "runtime/handle_table.hpp"
#include "runtime/list_record.hpp"

namespace zemem {

// What all appends have in common, whatever the command does.
struct Append {
  std::string_view function;
  ze_command_list_handle_t list = nullptr;
  Signals signals;
  // Set for an extension function. Its handles may be the driver's own, which the layer has never seen.
  Driver* driver = nullptr;
};

class CommandLists {
 public:
  using List = ze_command_list_handle_t;
  using Queue = ze_command_queue_handle_t;
  // Tells the check what memory a command names.
  using Describe = FunctionRef<void(CommandCheck&)>;

  CommandLists(const Services& services, Drivers& drivers, DriverCalls& calls)
      : services_(services), drivers_(drivers), calls_(calls) {}

  // Each `create` sets the handle. If the layer cannot record a new list or queue, the program does not get
  // it.
  ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                          const ze_command_list_desc_t* desc, List* list, DriverCall create);
  ze_result_t create_immediate(ze_context_handle_t context, ze_device_handle_t device,
                               const ze_command_queue_desc_t* desc, List* list, DriverCall create);
  ze_result_t clone(List original, List* clone, DriverCall create);
  ze_result_t destroy(List list);
  ze_result_t reset(List list);
  ze_result_t synchronize(List list, DriverCall in_driver);

  ze_result_t create_queue(ze_context_handle_t context, ze_device_handle_t device,
                           const ze_command_queue_desc_t* desc, Queue* queue);
  ze_result_t destroy(Queue queue);
  ze_result_t execute(Queue queue, std::span<const List> lists, ze_fence_handle_t fence,
                      FunctionRef<ze_result_t(ze_fence_handle_t)> in_driver);
  ze_result_t synchronize(Queue queue, DriverCall in_driver);

  ze_result_t append(const Append& call, Describe describe, DriverCall in_driver);
  // For a command whose memory is not to be checked.
  ze_result_t append(const Append& call, const MemoryUse& memory, DriverCall in_driver) {
    return submit(call, lists_.find(call.list), memory, in_driver);
  }
  // For a command that some drivers get wrong for a pooled block. `instead` appends a workaround, or returns
  // nothing if the original command is safe.
  using Workaround = FunctionRef<std::optional<ze_result_t>(PooledOperands&)>;
  ze_result_t append(const Append& call, Describe describe, Workaround instead, DriverCall in_driver);
  // For a command that runs recorded lists.
  ze_result_t append_lists(const Append& call, std::span<const List> lists, DriverCall in_driver);
  ze_result_t append_advice(const Append& call, Address address, DriverCall in_driver);

  // Graphs. `graph` is null unless the program has made it before the capture. A visit can append the
  // commands of a graph, or of a regular list, once more.
  ze_result_t begin_capture(List list, newer::Graph graph, DriverCall in_driver);
  ze_result_t append_graph(const Append& call, newer::ExecutableGraph graph, DriverCall in_driver);
  ze_result_t visit(newer::Graph graph, const newer::VisitDesc* desc, DriverCall in_driver);
  ze_result_t visit(List list, const newer::VisitDesc* desc, DriverCall in_driver);

  // These return null for an unknown handle.
  ListRecord* find(List list) { return lists_.find(list); }
  Driver* driver_of(List list) { return driver_of({}, lists_.find(list)); }
  ze_device_handle_t device_of(List list);
  ze_device_handle_t device_of(Queue queue);

 private:
  Driver* driver_of(const Append& call, const ListRecord* record) const;
  ze_result_t track(const CallFacts& call, DriverCall create, List* list,
                    FunctionRef<ListRecord()> make_record);
  // `lists` are those that the command runs, and `operands` help to explain a failure.
  ze_result_t submit(const Append& call, ListRecord* list, const MemoryUse& memory, DriverCall in_driver,
                     WorkModel::Lists lists = {}, std::array<Address, 2> operands = {});
  ze_result_t record(const Append& call, ListRecord& list, const MemoryUse& memory, bool needs_stack,
                     DriverCall in_driver);
  Command make_command(const Append& call, const MemoryUse& memory, bool needs_stack) const;
  ze_result_t append_again(const Append& call, const MemoryUse& memory, DriverCall visit);
  // Returns nothing if one of the lists must not run.
  std::optional<std::vector<RecordingRef>> prepare_run(std::string_view function,
                                                       std::span<const List> lists);

  const Services& services_;
  Drivers& drivers_;
  DriverCalls& calls_;
  HandleTable<List, ListRecord> lists_;
  HandleTable<Queue, QueueRef> queues_;
};

}  // namespace zemem
