// One run of one command, from its submission until it is known to have ended.
#pragma once

#include "support/intrusive_list.hpp"
#include "work/command.hpp"
#include "work/event_table.hpp"
#include "work/progress.hpp"

namespace zemem {

class WorkQueue;

// The commands of its own queue that a command waits for. A ticket of 0 means no command.
struct Predecessors {
  Ticket first = 0;    // it waits for the commands from `first` to `last`, inclusive
  Ticket last = 0;     // see `first`
  Ticket barrier = 0;  // it also waits for this command
  Ticket gate = 0;     // the latest of its predecessors that waits for events

  bool include(Ticket ticket) const { return (first <= ticket && ticket <= last) || ticket == barrier; }
};

// Gives each command of an immediate list, or of one run of a regular list, its predecessors.
class ListOrder {
 public:
  ListOrder(bool is_in_order, Ticket first) : is_in_order_(is_in_order), next_{.first = first} {}

  Predecessors add(const Command& command, Ticket ticket) {
    if (is_in_order_ || command.is_barrier) next_.last = ticket - 1;
    const Predecessors own = next_;
    if (is_in_order_ || command.holds_up_later) {
      next_.barrier = ticket;
      if (!command.waits.empty()) next_.gate = ticket;
    }
    return own;
  }

 private:
  bool is_in_order_;
  Predecessors next_;
};

struct Submission {
  Ticket ticket = 0;
  WorkQueue* queue = nullptr;
  std::shared_ptr<const Command> command;
  Predecessors after;
  bool is_exact = true;  // see Recording::is_incomplete
  // The Ledger's count of acceptances when the driver's call returned. 0 while the call is in progress.
  std::uint64_t accepted_at = 0;

  EventSnapshot signal;  // the version is 0 if something else may signal the event too
  EventRef resets;
  std::vector<EventSnapshot> waits;

  // The Ledger's bookkeeping.
  Ticket watched_through = 0;  // where the latest search for a signal that proves its end stopped
  bool is_ending = false;
  Submission* next_ending = nullptr;
  ListLinks<Submission> in_users;
  ListLinks<Submission> in_kernels;
  ListLinks<Submission> in_indirect;

  // Whether its own event or fence will tell the host that it has ended.
  bool can_be_watched() const {
    return signal.event && signal.event->signaller == this && signal.event->kind.is_host_visible;
  }
  // Whether the layer may also block on that event. It may not on the program's counter-based event, because
  // the program can give that to another command at any moment, and must not be delayed.
  bool can_be_awaited() const {
    return can_be_watched() &&
           (signal.event->is_marker || signal.event->kind.type != EventKind::Type::counter_based);
  }
};

}  // namespace zemem
