// Finds the free or eviction of a block that an unfinished command names.
//
// That the layer has not seen work end does not make it unfinished: a program can learn of the end in many
// ways. So a finding needs one of two answers from the driver, at the moment of the free:
//  - An event that the command waits for, or signals, has been unsignalled ever since it was submitted.
//  - The command's queue is busy, while the command is its last and starts only after all earlier ones.
#pragma once

#include "heap/tracker.hpp"
#include "sanitizer/event_states.hpp"
#include "sanitizer/list_history.hpp"

namespace zemem {

// One append to an immediate list, or one run of a recorded list.
struct Submission {
  QueueRef queue;  // null if there has been none
  Ticket ticket = 0;
  EventStates::Moment moment = 0;
  bool is_alone = false;  // nothing else has this ticket
};

// What has been recorded in a regular list since its last reset.
struct Recording {
  RelaxedAtomic<std::uint64_t> commands;
  Submission latest;  // under the InFlight's lock
};

// An event that is not signalled before a command has started, or else before it has ended.
struct Witness {
  ze_event_handle_t event = nullptr;
  EventStates::Moment since = 0;  // in a recorded list, the moment of the submission counts instead
};

struct NamingCommand {
  std::string_view function;
  StackId appended_at = StackId::none;
  ze_command_list_handle_t list = nullptr;
  std::vector<Witness> gates;  // it starts only when these are signalled
  Witness signal;
  bool follows_all_before = false;  // in its list
  // Either the first of these is set, or the other two.
  Submission submission;
  std::shared_ptr<Recording> recording;
  std::uint64_t position = 0;  // from 1
};

// What holds up the commands of one list. Only the thread that appends to the list uses it.
struct ListOrder {
  bool is_in_order = false;
  bool ends_with_barrier = false;
  std::vector<Witness> gates;  // of the latest command that all later ones wait for
  Ticket gated_at = 0;
  std::shared_ptr<Recording> recording;  // made at a regular list's first command

  // When the list is reset, or its commands are changed.
  void restart() { *this = {is_in_order}; }
};

struct NamedBlock {
  Block block;
  Role role = Role::operand;
};

class InFlight {
 public:
  // One append that the driver has taken.
  struct Appended {
    std::string_view function;
    ze_command_list_handle_t list = nullptr;
    const Signals& signals;
    const QueueRef& immediate;  // null for a regular list
    const Submission& submission;
  };

  InFlight(Diagnostics& diagnostics, WorkTracker& work) : diagnostics_(diagnostics), work_(work) {}

  EventStates events;

  // Whether the blocks of this command are to be noted. That costs a stack and takes their frees off the fast
  // path, so outside full mode it is done only for a command that an event holds up.
  bool follows(ListOrder& order, const QueueRef& immediate, const Signals& signals);
  // Makes a submission through `submit`, and fills in all of `submission` but its queue.
  ze_result_t observe(const QueueRef& queue, Submission& submission, DriverCall submit) const;
  // For each append, whether it names blocks or not. Does not throw.
  void add(ListOrder& order, const Appended& appended, std::span<const NamedBlock> blocks, Tracker& tracker);
  // A recorded list was submitted.
  void add(const ListOrder& order, const Submission& submission);
  // An append went to a list that the layer does not know by that handle, so no command is known to be last.
  void lose_count() { has_lost_count_.set(true); }

  // Before a plain free, or before an eviction from a device.
  void check_free(std::string_view function, const Block& block, Tracker& tracker) {
    if (block.metadata->load().has_attributes()) check(function, block, tracker, nullptr);
  }
  void check_eviction(const Block& block, Tracker& tracker, const Device& device) {
    check("zeContextEvictMemory", block, tracker, &device);
  }

 private:
  void note(const ListOrder& order, const Appended& appended, std::span<const NamedBlock> blocks,
            Tracker& tracker);
  void check(std::string_view function, const Block& block, Tracker& tracker, const Device* evicted_from);
  // Why the command is certain to be unfinished, in words. Nothing if it is not.
  std::optional<std::string_view> find_proof(const NamingCommand& command, const Submission& submission);
  bool is_last_and_after_all(const NamingCommand& command, const Submission& submission) const;

  Diagnostics& diagnostics_;
  WorkTracker& work_;
  const bool follows_all_ = diagnostics_.settings.check == CheckMode::full;
  RelaxedAtomic<bool> has_lost_count_;
  Lock lock_{LockRank::table};
};

}  // namespace zemem
