#include "sanitizer/in_flight.hpp"

#include <algorithm>

namespace zemem {
namespace {

// A block remembers its latest command on each of this many lists.
constexpr std::size_t most_lists = 4;

// A device tells that its queue is idle a little after the last command's results can be seen.
constexpr Timeout grace = std::chrono::microseconds(200);

void add_witnesses(std::vector<Witness>& witnesses, std::span<const ze_event_handle_t> events,
                   EventStates::Moment since) {
  for (ze_event_handle_t event : events) witnesses.push_back({event, since});
}

}  // namespace

bool InFlight::follows(ListOrder& order, const QueueRef& immediate, const Signals& signals) {
  if (immediate && immediate->description().is_synchronous) return false;
  if (immediate && immediate->progress.has_ended(order.gated_at)) order.gates.clear();
  if (follows_all_) return true;
  if (diagnostics_.settings.check == CheckMode::off) return false;
  if (!immediate) return !signals.waits.empty() || !order.gates.empty();
  const auto is_closed = [&](const Witness& gate) {
    return events.is_unsignalled_since(gate.event, gate.since);
  };
  if (std::ranges::none_of(order.gates, is_closed)) order.gates.clear();
  return !order.gates.empty() || std::ranges::any_of(signals.waits, [&](ze_event_handle_t event) {
    return is_closed({event, events.now()});
  });
}

ze_result_t InFlight::observe(const QueueRef& queue, Submission& submission, DriverCall submit) const {
  const Ticket before = queue->progress.submitted();
  submission.moment = events.now();
  const ze_result_t result = submit();
  submission.ticket = queue->progress.submitted();
  // Otherwise another thread was submitting too, and the ticket may be that thread's.
  submission.is_alone = submission.ticket == before + 1;
  return result;
}

void InFlight::add(ListOrder& order, const Appended& appended, std::span<const NamedBlock> blocks,
                   Tracker& tracker) {
  const Signals& signals = appended.signals;
  best_effort([&] {
    if (!appended.immediate && (order.recording || follows_all_ || !blocks.empty())) {
      if (!order.recording) order.recording = std::make_shared<Recording>();
      order.recording->commands.set(order.recording->commands.get() + 1);
    }
    if (!blocks.empty()) note(order, appended, blocks, tracker);
    if (!signals.waits.empty() && (order.is_in_order || signals.holds_up_later)) {
      order.gates.clear();
      add_witnesses(order.gates, signals.waits, appended.submission.moment);
      order.gated_at = appended.submission.ticket;
    }
  });
  order.ends_with_barrier = signals.is_barrier;
}

void InFlight::note(const ListOrder& order, const Appended& appended, std::span<const NamedBlock> blocks,
                    Tracker& tracker) {
  const EventStates::Moment moment = appended.submission.moment;
  auto command = std::make_shared<NamingCommand>(NamingCommand{
      .function = appended.function,
      .appended_at = diagnostics_.stacks.capture(),
      .list = appended.list,
      .gates = order.gates,
      .signal = {static_cast<ze_event_handle_t>(const_cast<void*>(appended.signals.signal)), moment},
      .follows_all_before = order.is_in_order || order.ends_with_barrier,
      .submission = appended.submission,
      .recording = order.recording,
      .position = order.recording ? order.recording->commands.get() : 0});
  command->submission.queue = appended.immediate;
  add_witnesses(command->gates, appended.signals.waits, moment);
  for (const NamedBlock& named : blocks) {
    tracker.attributes().update(named.block, [&](BlockAttributes& own) {
      std::erase_if(own.named_by, [&](const CommandUse& use) { return use.command->list == appended.list; });
      if (own.named_by.size() == most_lists) own.named_by.erase(own.named_by.begin());
      own.named_by.push_back({command, named.role == Role::argument});
    });
  }
}

void InFlight::add(const ListOrder& order, const Submission& submission) {
  if (!order.recording) return;
  const LockGuard guard(lock_);
  order.recording->latest = submission;
}

bool InFlight::is_last_and_after_all(const NamingCommand& command, const Submission& submission) const {
  if (!submission.is_alone || has_lost_count_.get()) return false;
  const bool is_rest_done = submission.queue->progress.has_ended(submission.ticket - 1);
  if (!command.recording) return command.follows_all_before || is_rest_done;
  // Only full mode counts a recorded list's commands from its first.
  return follows_all_ && is_rest_done && command.position == command.recording->commands.get() &&
         (command.position == 1 || command.follows_all_before);
}

std::optional<std::string_view> InFlight::find_proof(const NamingCommand& command,
                                                     const Submission& submission) {
  const auto is_unsignalled = [&](const Witness& witness) {
    return events.is_unsignalled_since(witness.event, command.recording ? submission.moment : witness.since);
  };
  // A driver with no hardware signals no event, and yet tells that its queues are idle.
  const auto may_be_busy = [&] {
    WorkMark mark;
    mark.add({submission.queue, submission.ticket});
    return !work_.poll(mark);
  };
  if (std::ranges::any_of(command.gates, is_unsignalled) && may_be_busy())
    return "The command has not started: it waits for an event that is not signalled.";
  if (is_unsignalled(command.signal) && may_be_busy())
    return "The command has not ended: its event is not signalled.";
  if (is_last_and_after_all(command, submission) &&
      work_.is_still_last_and_busy(submission.queue, submission.ticket, grace))
    return "The command has not ended: it is the last that was submitted there, and the driver is not done.";
  return std::nullopt;
}

void InFlight::check(std::string_view function, const Block& block, Tracker& tracker,
                     const Device* evicted_from) {
  std::vector<CommandUse> uses;
  tracker.attributes().visit(block, [&](const BlockAttributes& own) { uses = own.named_by; });
  for (const CommandUse& use : uses) {
    const NamingCommand& command = *use.command;
    Submission submission = command.submission;
    if (command.recording) {
      const LockGuard guard(lock_);
      submission = command.recording->latest;
    }
    if (!submission.queue || submission.queue->progress.has_ended(submission.ticket)) continue;
    if (evicted_from != nullptr) {
      const Device* working = evicted_from->driver->find(submission.queue->description().device);
      if (working == nullptr || working->root != evicted_from->root) continue;
    }
    const auto proof = find_proof(command, submission);
    if (!proof) continue;
    const StackId at = diagnostics_.stacks.capture();
    if (use.is_argument && diagnostics_.sycl.has_freed_by_itself(at)) continue;
    diagnostics_.findings.add(
        {.id = FindingId::freed_in_flight,
         .at = at,
         .allocated_at = block.allocated_at,
         .other = command.appended_at},
        [&] {
          return Explanation{fmt::format("{} of a {}, which an unfinished {} {}", function, describe(block),
                                         command.function, use.is_argument ? "has as an argument" : "names"),
                             {std::string(*proof)},
                             evicted_from != nullptr ? "Wait for the command before the block is evicted."
                                                     : "Wait for the command first, or free with "
                                                       "zeMemFreeExt and the deferred or blocking policy.",
                             block.owner.device_index(),
                             "appended at"};
        });
    return;
  }
}

}  // namespace zemem
