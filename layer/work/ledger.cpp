#include "work/ledger.hpp"

#include <algorithm>

namespace zemem {

Submission& Ledger::add(Batch& batch, std::shared_ptr<const Command> command, Predecessors after,
                        bool is_exact) {
  const Ticket ticket = batch.last + 1;
  std::map<Ticket, Submission>& unfinished = batch.queue->unfinished;
  Submission& added = unfinished
                          .emplace_hint(unfinished.end(), ticket,
                                        Submission{ticket, batch.queue, std::move(command), after, is_exact})
                          ->second;
  progress_.latest_ = batch.last = ticket;

  const MemoryUse& memory = added.command->memory;
  if (!memory.is_empty()) users_.push_front(added);
  if (memory.reach != Reach::none) {
    kernels_.push_front(added);
    progress_.latest_kernel_ = ticket;
  }
  if (memory.indirect != 0) indirect_.push_front(added);
  for (const NamedBlock& block : memory.blocks) {
    progress_.named_by_[Progress::slot_of(block.base)].store(ticket, std::memory_order_relaxed);
    Role& role = namings_.try_emplace({block.base, ticket}, Naming{&added, block.role}).first->second.role;
    role = std::max(role, block.role);
  }
  return added;
}

void Ledger::add_events(Submission& submission, EventRef signal, const EventTable& events) {
  const Command& command = *submission.command;
  for (ze_event_handle_t handle : command.waits) {
    EventRef event = events.find(handle);
    // If a reset is pending, an old signal may release the command, and the event may be unsignalled
    // afterwards. The event then proves nothing.
    if (submission.is_exact && event && event->is_trusted && event->resetters == 0)
      submission.waits.push_back({event, event->version});
  }
  if (signal) {
    const bool is_only_signaller =
        signal->kind.type != EventKind::Type::event || (!signal->may_be_set && signal->writers == 0);
    signal->invalidate();
    signal->may_be_set = true;
    ++signal->writers;
    const std::uint64_t version =
        submission.is_exact && signal->is_trusted && is_only_signaller ? signal->version : 0;
    submission.signal = {std::move(signal), version};
  }
  if ((submission.resets = events.find(command.resets))) {
    submission.resets->invalidate();
    ++submission.resets->writers;
    ++submission.resets->resetters;
  }
}

void Ledger::add_run(Batch& batch, const RecordingRef& list, const EventTable& events) {
  ListOrder order(list->is_in_order, batch.last + 1);
  for (const Command& command : list->commands) {
    Submission& added =
        add(batch, {list, &command}, order.add(command, batch.last + 1), !list->is_incomplete);
    add_events(added, events.find(command.signal), events);
    // A wait for a counter-based event refers to the signal that was current when the command was recorded,
    // which may not be the current one now.
    std::erase_if(added.waits, [](const EventSnapshot& wait) {
      return wait.event->kind.type == EventKind::Type::counter_based;
    });
  }
}

void Ledger::add_last(Batch& batch, std::shared_ptr<const Command> command, EventRef signal,
                      const EventTable& events) {
  WorkQueue& queue = *batch.queue;
  Predecessors after = queue.is_list() ? queue.order.add(*command, batch.last + 1) : Predecessors{};
  if (batch.last >= batch.first && after.last != batch.last) {
    after.first = batch.first;
    after.last = batch.last;
  }
  add_events(add(batch, std::move(command), after, true), std::move(signal), events);
  publish();
}

void Ledger::accept(const Batch& batch) {
  const std::uint64_t acceptance = ++acceptances_;
  std::map<Ticket, Submission>& unfinished = batch.queue->unfinished;
  for (auto entry = unfinished.lower_bound(batch.first);
       entry != unfinished.end() && entry->first <= batch.last; ++entry) {
    Submission& submission = entry->second;
    submission.accepted_at = acceptance;
    // This cannot be set earlier, because a counter-based event refers to its previous command until the
    // driver has accepted this one.
    if (submission.signal.still_holds()) submission.signal.event->signaller = &submission;
  }
}

void Ledger::withdraw(const Batch& batch) {
  std::map<Ticket, Submission>& unfinished = batch.queue->unfinished;
  for (auto entry = unfinished.lower_bound(batch.first);
       entry != unfinished.end() && entry->first <= batch.last;)
    remove((entry++)->second);
  // A barrier that was withdrawn orders nothing.
  batch.queue->order = {batch.queue->description.is_in_order, 0};
  publish();
}

void Ledger::remove(Submission& submission) {
  const MemoryUse& memory = submission.command->memory;
  if (!memory.is_empty()) users_.remove(submission);
  if (memory.reach != Reach::none) kernels_.remove(submission);
  if (memory.indirect != 0) indirect_.remove(submission);
  for (const NamedBlock& block : memory.blocks) namings_.erase({block.base, submission.ticket});
  if (const EventRef& signal = submission.signal.event) {
    --signal->writers;
    if (signal->signaller == &submission) signal->signaller = nullptr;
  }
  if (submission.resets) {
    --submission.resets->writers;
    --submission.resets->resetters;
  }
  submission.queue->unfinished.erase(Ticket{submission.ticket});
}

void Ledger::publish() {
  const auto ticket_of = [](const Submission* oldest) {
    return oldest != nullptr ? oldest->ticket : Progress::none;
  };
  progress_.oldest_indirect_.store(ticket_of(indirect_.last()), std::memory_order_release);
  progress_.oldest_kernel_.store(ticket_of(kernels_.last()), std::memory_order_release);
  progress_.oldest_user_.store(ticket_of(users_.last()), std::memory_order_release);
}

// The commands that remain to be ended are kept on an intrusive stack, so this neither allocates nor
// recurses.
void Ledger::end(Submission& submission) {
  Submission* top = nullptr;
  const auto push = [&](Submission* ended) {
    if (ended != nullptr && !std::exchange(ended->is_ending, true))
      ended->next_ending = std::exchange(top, ended);
  };
  for (push(&submission); top != nullptr;) {
    Submission& ended = *std::exchange(top, top->next_ending);
    std::map<Ticket, Submission>& unfinished = ended.queue->unfinished;
    for (const EventSnapshot& wait : ended.waits) {
      if (wait.still_holds()) push(wait.event->signaller);
    }
    push(ended.queue->find(ended.after.barrier));
    // The oldest command is pushed last and so handled first. Each command then finds its predecessors
    // already removed, which keeps the time linear.
    for (auto entry = unfinished.upper_bound(ended.after.last);
         entry != unfinished.begin() && (--entry)->first >= ended.after.first;)
      push(&entry->second);
    remove(ended);
  }
  publish();
}

void Ledger::end_accepted(WorkQueue& queue, Moment moment) {
  for (auto entry = queue.unfinished.begin();
       entry != queue.unfinished.end() && entry->first <= moment.ticket;) {
    const Ticket ticket = entry->first;
    const std::uint64_t accepted_at = entry->second.accepted_at;
    if (accepted_at != 0 && accepted_at <= moment.acceptances) end(entry->second);
    entry = queue.unfinished.upper_bound(ticket);
  }
}

EventRef Ledger::signal_after(Submission& submission, bool must_last) {
  if (must_last ? submission.can_be_awaited() : submission.can_be_watched()) return submission.signal.event;
  std::map<Ticket, Submission>& unfinished = submission.queue->unfinished;
  for (auto entry = unfinished.lower_bound(std::max(submission.ticket, submission.watched_through));
       entry != unfinished.end() && entry->second.accepted_at != 0; ++entry) {
    const Submission& later = entry->second;
    submission.watched_through = later.ticket;
    if (later.after.include(submission.ticket) && later.can_be_awaited()) return later.signal.event;
  }
  return nullptr;
}

Submission* Ledger::oldest_of(WorkMark mark) const {
  Submission* oldest = mark.is_named() ? users_.last() : kernels_.last();
  return oldest != nullptr && oldest->ticket <= mark.ticket ? oldest : nullptr;
}

void Ledger::for_each_naming(Address base, Ticket after, FunctionRef<bool(Submission&, Role)> visit) const {
  for (auto entry = namings_.upper_bound({base, Progress::none}); entry != namings_.begin();) {
    const auto& [key, naming] = *--entry;
    if (key.first != base || key.second <= after || !visit(*naming.submission, naming.role)) return;
  }
}

void Ledger::for_each_indirect(FunctionRef<bool(Submission&)> visit) const {
  indirect_.find_if([&](Submission& submission) { return !visit(submission); });
}

}  // namespace zemem
