// The program's command lists and queues, and what surrounds each append and submission: the check of the
// memory that it names, and the count of work in flight.
#pragma once

#include "runtime/driver_calls.hpp"
#include "runtime/handle_table.hpp"
#include "runtime/pooled_operands.hpp"

namespace zemem {

struct ListRecord {
  Driver* driver = nullptr;
  QueueRef immediate;                  // null for a regular list
  std::optional<ListHistory> history;  // of a regular list, in full mode
  ze_context_handle_t context = nullptr;
  ze_device_handle_t device = nullptr;
  ListOrder order;
  std::uint32_t ordinal = 0;
  std::shared_ptr<PooledOperands> operands;  // made when a command first may need it
};

// One append, but for what it does.
struct Append {
  std::string_view function;
  ze_command_list_handle_t list = nullptr;
  Signals signals;
  // For an extension function, whose handles may be the driver's own, which the layer has never seen.
  Driver* driver = nullptr;
};

class CommandLists {
 public:
  using List = ze_command_list_handle_t;
  using Queue = ze_command_queue_handle_t;

  CommandLists(const Services& services, Drivers& drivers, DriverCalls& calls)
      : services_(services), drivers_(drivers), calls_(calls) {}

  // Each `create` sets the handle. What the layer cannot keep track of is not given to the program.
  ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                          const ze_command_list_desc_t* desc, List* list, DriverCall create);
  ze_result_t create_immediate(ze_context_handle_t context, ze_device_handle_t device,
                               const ze_command_queue_desc_t* desc, List* list, DriverCall create);
  ze_result_t clone(List original, List* clone, DriverCall create);
  ze_result_t destroy(List list);
  ze_result_t reset(List list);
  // For a change of a recorded list, which can replace kernels, their arguments, and the event to signal.
  ze_result_t update(List list, DriverCall in_driver, ze_event_handle_t signal = nullptr);
  ze_result_t synchronize(List list, DriverCall in_driver);

  ze_result_t create_queue(ze_context_handle_t context, ze_device_handle_t device,
                           const ze_command_queue_desc_t* desc, Queue* queue);
  ze_result_t destroy(Queue queue);
  ze_result_t execute(Queue queue, std::span<const List> lists, ze_fence_handle_t fence,
                      DriverCall in_driver);
  ze_result_t synchronize(Queue queue, DriverCall in_driver);

  // `describe` tells the check what memory the command names.
  ze_result_t append(const Append& call, FunctionRef<void(CommandCheck&)> describe, DriverCall in_driver);
  // For a command that names none.
  ze_result_t append(const Append& call, DriverCall in_driver) {
    return submit(call, record_of(call), nullptr, in_driver);
  }
  // For a command that some drivers get wrong for a pooled block. `instead` appends it in another way, or
  // gives nothing if it is right as it came.
  using Workaround = FunctionRef<std::optional<ze_result_t>(PooledOperands&)>;
  ze_result_t append(const Append& call, FunctionRef<void(CommandCheck&)> describe, Workaround instead,
                     DriverCall in_driver);
  // For a command that runs recorded lists.
  ze_result_t append_lists(const Append& call, std::span<const List> lists, DriverCall in_driver);
  ze_result_t append_advice(const Append& call, Address address, DriverCall in_driver);

  // The commonest append needs nothing of this class if its ranges are sound.
  bool is_plain_copy(Range to, Range from) const {
    Driver* driver = drivers_.only();
    return driver != nullptr && !needs_records() && !to.overlaps(from) &&
           driver->heap.tracker().is_plainly_sound(to) && driver->heap.tracker().is_plainly_sound(from);
  }
  // From now on no copy is plain.
  void look_at_every_append() { looks_at_every_append_.set(true); }
  // These are null if it is not known.
  Driver* driver_of(List list) { return driver_of({}, record_of(list)); }
  ze_device_handle_t device_of(List list);
  ze_device_handle_t device_of(Queue queue);

 private:
  // False for most programs that only record regular lists, which spares their appends a look-up.
  bool needs_records() const {
    return looks_at_every_append_.get() || drivers_.only() == nullptr || drivers_.has_had_several_contexts();
  }
  ListRecord* record_of(List list) { return needs_records() ? lists_.find(list) : nullptr; }
  ListRecord* record_of(const Append& call) {
    if (!call.signals.waits.empty() && !needs_records() && services_.checks_calls()) look_at_every_append();
    return record_of(call.list);
  }
  Driver* driver_of(const Append& call, const ListRecord* record) const;
  ze_result_t track(const CallFacts& call, DriverCall create, List* list,
                    FunctionRef<ListRecord()> make_record);
  // `check` is null for a command that names no memory. `lists` are those that the command runs.
  ze_result_t submit(const Append& call, ListRecord* record, const CommandCheck* check, DriverCall in_driver,
                     std::span<const List> lists = {});
  void note_run(std::span<const List> lists, const QueueRef& queue, Submission submission);
  bool may_run(std::string_view function, std::span<const List> lists);
  void note_untracked_signal(const void* signal);

  const Services& services_;
  Drivers& drivers_;
  DriverCalls& calls_;
  const bool keeps_history_ = services_.settings.check == CheckMode::full;
  RelaxedAtomic<bool> looks_at_every_append_{keeps_history_};
  RelaxedAtomic<bool> has_immediate_lists_;
  HandleTable<List, ListRecord> lists_;
  HandleTable<Queue, QueueRef> queues_;
};

}  // namespace zemem
