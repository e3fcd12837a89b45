// How the WorkModel answers questions about a block, and how it queries the driver to do so.
#include <bit>
#include <thread>

#include "support/best_effort.hpp"
#include "work/work_model.hpp"

namespace zemem {
namespace {

// The layer waits for an event in short slices, because the program's reset or destruction of that event is
// blocked during each one.
constexpr Timeout slice = std::chrono::milliseconds(1);
// The time between two queries, where there is no event to wait for.
constexpr std::chrono::microseconds pause{20};
// A device reports its queue as idle a little later than the last command's results become visible.
constexpr Timeout grace = std::chrono::microseconds(200);
// Only this many commands are examined, since each costs driver calls. The latest are the likeliest to be
// unfinished.
constexpr std::size_t most_suspects = 8;

IndirectAccess access_to(Kind kind) {
  if (kind == Kind::host) return ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST;
  return kind == Kind::shared ? ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED : ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE;
}

// Two drivers can give out the same address.
bool is_same_driver(const Submission& submission, const BlockFacts& block) {
  const DriverFacts* driver = submission.queue->description.driver;
  return driver == nullptr || block.owner.device == nullptr || driver == block.owner.device->driver;
}

// Null if it is not known.
const Device* root_device_of(const Submission& submission) {
  const QueueDescription& queue = submission.queue->description;
  const Device* device = queue.driver != nullptr ? queue.driver->find(queue.device) : nullptr;
  return device != nullptr ? device->root : nullptr;
}

bool has_indirect_access_to(const Submission& kernel, const BlockFacts& block) {
  if ((kernel.command->memory.indirect & access_to(block.owner.kind)) == 0 || !is_same_driver(kernel, block))
    return false;
  const Device* working = root_device_of(kernel);
  return block.owner.kind != Kind::device || block.is_on_peers || working == nullptr ||
         block.owner.device == nullptr || working == block.owner.device->root;
}

}  // namespace

// Stops using the event as evidence about its command, and blocks until the layer's own calls on it have
// returned.
void WorkModel::stop_relying_on(Guard& guard, TrackedEvent& event) {
  if (const Submission* signaller = event.signaller; signaller != nullptr && signaller->can_be_awaited()) {
    for (Unwatched* tail : {&signaller->queue->unwatched, &signaller->queue->unmarked})
      tail->add(MemoryUse::unknown(), signaller->ticket);
  }
  for (event.invalidate(); event.open_queries != 0; guard.lock()) {
    guard.unlock();
    std::this_thread::yield();
  }
}

// A query is made as a wait with a timeout of zero. Intel's driver with no hardware treats all work as ending
// at once, but only its waits report that, and not its queries.
ze_result_t WorkModel::ask_event(Guard& guard, const EventRef& event, Timeout timeout) {
  const EventSnapshot before{event, event->version};
  void* handle = const_cast<void*>(event->handle);
  ++event->open_queries;
  guard.unlock();
  const ze_result_t result =
      before.event->kind.type == EventKind::Type::fence
          ? next::synchronize_fence(static_cast<ze_fence_handle_t>(handle), timeout.count())
          : next::synchronize_event(static_cast<ze_event_handle_t>(handle), timeout.count());
  guard.lock();
  --before.event->open_queries;
  if (result == ZE_RESULT_SUCCESS && before.still_holds() && before.event->signaller != nullptr)
    ledger_.end(*before.event->signaller);
  return result;
}

// Ends the oldest commands for as long as their events are signalled. Returns true if the oldest remaining
// command has no event that could prove its end.
bool WorkModel::catch_up(Guard& guard, WorkQueue& queue) {
  while (!queue.unfinished.empty()) {
    const EventRef event = Ledger::signal_after(queue.unfinished.begin()->second, false);
    if (!event) return true;
    if (ask_event(guard, event, Timeout::zero()) != ZE_RESULT_SUCCESS) break;
  }
  return false;
}

// Calls catch_up() once enough records have piled up.
bool WorkModel::review(Guard& guard, WorkQueue& queue) {
  const bool is_due = queue.unfinished.size() >= queue.review_at;
  const bool lacks_signal = is_due && catch_up(guard, queue);
  // If the model does not decide frees, forgetting a command can only lose a finding.
  if (lacks_signal && !decides_frees_) ledger_.drop_all(queue);
  const std::size_t next = queue.unfinished.size() + WorkQueue::review_interval;
  queue.review_at = is_due ? next : std::min(queue.review_at, next);
  return lacks_signal;
}

// Queries the queue itself, for a command that has no event to prove its end. If a list is still busy, it
// gets a marker now or at its next append. Blocking on the list instead would also wait for whatever other
// threads append meanwhile.
ze_result_t WorkModel::ask_queue(WorkQueue& queue) {
  const WorkQueue::LayerAccess access(queue);
  if (access && !queue.is_list())
    return learn_from(queue, [&] { return next::synchronize_queue(queue.description.queue, 0); });
  const std::unique_lock alone(driver_appends_, std::try_to_lock);
  if (!access || !alone) {
    const LockGuard guard(lock_);
    queue.is_marker_wanted = true;
    return ZE_RESULT_NOT_READY;
  }
  const ze_result_t result =
      learn_from(queue, [&] { return next::synchronize_list(queue.description.list, 0); });
  if (result == ZE_RESULT_SUCCESS ||
      std::bit_cast<std::uint32_t>(result) == newer::refused_during_graph_capture)
    return result;
  if (!decides_frees_) return result;
  // Before API 1.6 a list cannot be queried, so only a marker can show that its work has ended.
  const ze_result_t placed = place_marker(queue);
  return placed == ZE_RESULT_SUCCESS || result == ZE_RESULT_NOT_READY ? ZE_RESULT_NOT_READY : placed;
}

ze_result_t WorkModel::wait_for(WorkQueue& queue, Ticket ticket, Timeout timeout) {
  const bool waits = timeout != Timeout::zero();
  for (bool has_asked_queue = false;;) {
    Guard guard(lock_);
    Submission* submission = queue.find(ticket);
    if (submission == nullptr) return ZE_RESULT_SUCCESS;
    ze_result_t result = ZE_RESULT_NOT_READY;
    if (const EventRef event = Ledger::signal_after(*submission, waits)) {
      result = ask_event(guard, event, std::min(timeout, slice));
      if (result == ZE_RESULT_NOT_READY && !waits) return result;
    } else {
      const bool is_accepted = submission->accepted_at != 0;
      guard.unlock();
      if (has_asked_queue && !waits) return ZE_RESULT_NOT_READY;
      if (std::exchange(has_asked_queue, true)) std::this_thread::sleep_for(pause);
      if (is_accepted) result = ask_queue(queue);
      // A list that is capturing a graph cannot be waited for. Its device can, though that includes other
      // work.
      if (std::bit_cast<std::uint32_t>(result) == newer::refused_during_graph_capture && waits) {
        result = synchronize(queue.description.device,
                             [&] { return next::synchronize_device(queue.description.device); });
      }
    }
    if (result != ZE_RESULT_SUCCESS && result != ZE_RESULT_NOT_READY) return result;
  }
}

WorkMark WorkModel::mark(const BlockFacts& block) {
  WorkMark mark = progress().kernels();
  if (!progress().may_be_named(block.base)) return mark;
  const LockGuard guard(lock_);
  ledger_.for_each_naming(block.base, block.born, [&](const Submission& submission, Role /*role*/) {
    const bool is_own = submission.queue->description.is_layers_own;
    if (is_same_driver(submission, block))
      mark.add({submission.ticket, is_own ? WorkMark::Scope::layers_own : WorkMark::Scope::all});
    return true;
  });
  return mark;
}

ze_result_t WorkModel::wait(WorkMark mark, Timeout timeout) {
  while (!progress().has_ended(mark)) {
    Guard guard(lock_);
    const Submission* oldest = ledger_.oldest_of(mark);
    if (oldest == nullptr) break;
    const QueueRef queue = oldest->queue->shared_from_this();
    const Ticket ticket = oldest->ticket;
    guard.unlock();
    if (const ze_result_t result = wait_for(*queue, ticket, timeout); result != ZE_RESULT_SUCCESS)
      return result;
  }
  return ZE_RESULT_SUCCESS;
}

// The kernels are polled separately, so that a stuck copy does not hide the end of later kernels.
void WorkModel::poll_all() {
  const Ticket latest = progress().latest();
  if (!poll({latest, WorkMark::Scope::all})) poll({latest, WorkMark::Scope::kernels});
}

// Intel's driver waits for the commands that had the allocation resident. Those are the ones that name it,
// and the kernels with indirect access that were submitted while it existed. If the program has made it
// resident, earlier kernels count too.
Awaited WorkModel::awaited_by_free(const BlockFacts& block) {
  Awaited awaited;
  if (progress().is_idle()) return awaited;
  const auto add = [&](const Submission& submission) {
    awaited.commands.emplace_back(submission.queue->shared_from_this(), submission.ticket);
    awaited.is_guess |= submission.command->memory.reach == Reach::unknown;
  };
  const LockGuard guard(lock_);
  ledger_.for_each_indirect([&](const Submission& kernel) {
    awaited.omits_older_kernel = kernel.ticket <= block.born && !block.is_resident;
    if (!awaited.omits_older_kernel && has_indirect_access_to(kernel, block)) add(kernel);
    return !awaited.omits_older_kernel;
  });
  ledger_.for_each_naming(block.base, block.born, [&](const Submission& submission, Role /*role*/) {
    if (is_same_driver(submission, block) && !submission.queue->description.is_layers_own) add(submission);
    return true;
  });
  // Sorted by queue, and within a queue newest first, because the end of the newest command usually proves
  // that the others have ended too.
  std::ranges::sort(awaited.commands, std::greater());
  return awaited;
}

ze_result_t WorkModel::wait(const Awaited& awaited, Timeout timeout) {
  // Each list first gets the marker that it needs, so that no later append comes before it.
  if (timeout != Timeout::zero()) {
    const WorkQueue* asked = nullptr;
    for (const auto& [queue, ticket] : awaited.commands) {
      if (std::exchange(asked, queue.get()) == queue.get()) continue;
      Guard guard(lock_);
      Submission* submission = queue->find(ticket);
      if (submission == nullptr || Ledger::signal_after(*submission, true)) continue;
      guard.unlock();
      ask_queue(*queue);
    }
  }
  for (const auto& [queue, ticket] : awaited.commands) {
    if (const ze_result_t result = wait_for(*queue, ticket, timeout); result != ZE_RESULT_SUCCESS)
      return result;
  }
  return ZE_RESULT_SUCCESS;
}

bool WorkModel::is_last_and_busy(WorkQueue& queue, Ticket ticket) {
  const auto is_last = [&] {
    const LockGuard guard(lock_);
    const Submission* submission = queue.find(ticket);
    if (submission == nullptr) return false;
    const Ticket oldest = queue.unfinished.begin()->first;
    const Submission& newest = queue.unfinished.rbegin()->second;
    // On a command queue, one record represents the end of each submission.
    const bool ends_run =
        !queue.is_list() && newest.ticket == ticket + 1 && newest.command->memory.is_empty();
    return (newest.ticket == ticket || ends_run) &&
           (oldest == ticket || (submission->after.first <= oldest && submission->after.last == ticket - 1));
  };
  const WorkQueue::LayerAccess access(queue);
  const std::unique_lock alone(driver_appends_, std::try_to_lock);
  const auto wait = [&] {
    return queue.is_list() ? next::synchronize_list(queue.description.list, grace.count())
                           : next::synchronize_queue(queue.description.queue, grace.count());
  };
  return access && alone && is_last() && learn_from(queue, wait) == ZE_RESULT_NOT_READY && is_last();
}

// A command may have ended without the layer seeing it, since a program can learn of that in many ways. So
// only the driver's own answer proves that it is unfinished.
std::optional<Proof> WorkModel::prove_unfinished(WorkQueue& queue, Ticket ticket) {
  Guard guard(lock_);
  const auto is_unsignalled = [&](const EventSnapshot& seen) {
    return seen.still_holds() && seen.event->kind.is_host_visible &&
           ask_event(guard, seen.event, Timeout::zero()) == ZE_RESULT_NOT_READY && seen.still_holds() &&
           queue.find(ticket) != nullptr;
  };
  const Submission* submission = queue.find(ticket);
  if (submission == nullptr) return std::nullopt;
  const EventSnapshot signal = submission->can_be_watched() ? submission->signal : EventSnapshot{};
  std::vector<EventSnapshot> gates = submission->waits;
  if (const Submission* gate = queue.find(submission->after.gate))
    gates.insert(gates.end(), gate->waits.begin(), gate->waits.end());

  if (std::ranges::any_of(gates, is_unsignalled)) return Proof::held_up;
  if (is_unsignalled(signal)) return Proof::unsignalled;
  guard.unlock();
  return is_last_and_busy(queue, ticket) ? std::optional(Proof::queue_busy) : std::nullopt;
}

std::optional<UnfinishedUse> WorkModel::find_unfinished_use(const BlockFacts& block, Role least,
                                                            const Device* on) {
  if (!progress().may_be_named(block.base)) return std::nullopt;
  struct Suspect {
    QueueRef queue;
    Ticket ticket;
    UnfinishedUse use;
  };
  std::vector<Suspect> suspects;
  Guard guard(lock_);
  ledger_.for_each_naming(block.base, block.born, [&](const Submission& submission, Role role) {
    const Command& command = *submission.command;
    if (role >= least && command.has_stack && submission.is_exact && submission.accepted_at != 0 &&
        is_same_driver(submission, block) && (on == nullptr || root_device_of(submission) == on)) {
      suspects.push_back({submission.queue->shared_from_this(),
                          submission.ticket,
                          {command.function, command.appended_at, role}});
    }
    return suspects.size() < most_suspects;
  });
  guard.unlock();
  for (Suspect& suspect : suspects) {
    const std::optional<Proof> proof = prove_unfinished(*suspect.queue, suspect.ticket);
    if (!proof) continue;
    suspect.use.proof = *proof;
    return suspect.use;
  }
  return std::nullopt;
}

ze_result_t WorkModel::call_if_idle(DriverCall in_driver) {
  poll_all();
  Guard guard(lock_);
  if (!progress().is_idle()) return ZE_RESULT_NOT_READY;
  ++pauses_;
  guard.unlock();
  ze_result_t result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  best_effort([&] { result = in_driver(); });
  --pauses_;
  pauses_.notify_all();
  return result;
}

}  // namespace zemem
