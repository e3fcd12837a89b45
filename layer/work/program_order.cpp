#include "work/program_order.hpp"

namespace zemem {
namespace {

// Beyond this, the oldest counts as closed.
constexpr std::size_t most_gates = 1024;

bool has(std::string_view function, std::string_view part) {
  return function.find(part) != std::string_view::npos;
}

// Intel's driver makes every barrier a full one, also one that names events, and signals an event only after
// the list's earlier commands. The specification promises less, but runtimes may rely on the driver.
bool is_full_barrier(const Command& command) { return has(command.function, "Barrier"); }
bool follows_whole_list(const Command& command) {
  return is_full_barrier(command) || has(command.function, "AppendSignal") ||
         has(command.function, "WriteToMemory");
}

bool waits_in_its_own_way(const Command& command) {
  return command.memory.reach == Reach::unknown || has(command.function, "WaitExternal") ||
         has(command.function, "WaitOnMemory") || has(command.function, "Graph") ||
         has(command.function, "Visit") || has(command.function, "HostFunction") ||
         has(command.function, "WriteToMemory") || has(command.function, "SignalExternal");
}

}  // namespace

// A command queue takes its submissions in order, and the lists of one call count as ordered too.
void ProgramOrder::submit(const WorkQueue& queue, std::span<const RecordingRef> lists,
                          const std::shared_ptr<const Command>& last, const void* signalled, Visit visit) {
  Queue& own = queues_[&queue];
  own.device = queue.description.device;
  if (last && lists.empty()) return add(own, last, queue.description.is_in_order, visit);
  if (last) add(own, std::make_shared<Command>("", Signals{.waits = last->waits}, MemoryUse{}), true, visit);
  for (const RecordingRef& list : lists) {
    own.floor = own.all;
    for (const Command& command : list->commands) add(own, {list, &command}, list->is_in_order, visit);
  }
  own.floor = own.all;
  signal(signalled, own.all);
}

void ProgramOrder::add(Queue& queue, const std::shared_ptr<const Command>& command, bool is_in_order,
                       Visit visit) {
  Clock own = is_in_order || follows_whole_list(*command) ? queue.all : queue.floor;
  std::vector<const void*> unknown_causes;
  if (waits_in_its_own_way(*command)) unknown_causes.push_back(nullptr);
  for (const void* event : command->waits) {
    const std::optional<Clock> signaller = clock_of_event(event);
    if (signaller) own.add(*signaller);
    if (!signaller) unknown_causes.push_back(distrusted_.contains(event) ? nullptr : event);
  }
  const OrderPoint point = extend_chain(own);
  own.add(point);
  for (const void* event : unknown_causes) gates_.push_back({point, event});
  if (gates_.size() > most_gates) gates_.erase(gates_.begin(), gates_.end() - most_gates);
  if (gates_.empty()) {
    Clock before = own;
    before.add(host_);
    visit(command, point, before);
  } else {
    assume_all_ended();
  }
  queue.all.add(own);
  if (is_in_order || command->holds_up_later || is_full_barrier(*command)) queue.floor.add(own);
  if (command->resets != nullptr) forget_event(command->resets, false);
  signal(command->signal, own);
}

// Best is a chain whose last command this one waits for. Then comes one that the host has waited for.
OrderPoint ProgramOrder::extend_chain(const Clock& own) {
  const auto cost = [&](std::size_t chain) {
    const OrderPoint end{chain, ends_.position_in(chain)};
    const bool has_gate =
        std::ranges::any_of(gates_, [&](const Gate& gate) { return gate.point.chain == chain; });
    const int rank = end.position != 0 && own.includes(end) ? 0 : has_gate ? 3 : host_.includes(end) ? 1 : 2;
    return std::pair(rank, end.position);
  };
  std::size_t best = 0;
  auto least = cost(best);
  for (std::size_t chain = 1; chain < chain_count && least.first != 0; ++chain) {
    if (const auto other = cost(chain); other < least) std::tie(best, least) = std::pair(chain, other);
  }
  ends_.add({best, ++count_});
  return {best, count_};
}

// An event that is signalled again with no reset could stand for either command, so it stands for both.
void ProgramOrder::signal(const void* event, const Clock& clock) {
  if (event == nullptr) return;
  events_[event].add(clock);
  if (std::erase_if(gates_, [&](const Gate& gate) { return gate.event == event; }) != 0) assume_all_ended();
}

Clock ProgramOrder::clock_of(const WorkQueue& queue) const {
  const auto found = queues_.find(&queue);
  return found != queues_.end() ? found->second.all : Clock{};
}

Clock ProgramOrder::clock_of(ze_device_handle_t device) const {
  Clock all;
  for (const auto& [key, queue] : queues_) {
    if (queue.device == device) all.add(queue.all);
  }
  return all;
}

std::optional<Clock> ProgramOrder::clock_of_event(const void* handle) const {
  const auto found = events_.find(handle);
  if (found == events_.end() || distrusted_.contains(handle)) return std::nullopt;
  return found->second;
}

void ProgramOrder::note_host_signal(const void* event) { signal(event, {}); }

void ProgramOrder::forget_event(const void* event, bool is_destroyed) {
  events_.erase(event);
  if (is_destroyed) distrusted_.erase(event);
}

void ProgramOrder::distrust(const void* event) {
  if (event != nullptr) distrusted_.insert(event);
}

void ProgramOrder::note_host_wait(const Clock& awaited) {
  host_.add(awaited);
  if (std::erase_if(gates_, [&](const Gate& gate) { return awaited.includes(gate.point); }) != 0)
    assume_all_ended();
}

void ProgramOrder::assume_all_ended() {
  host_ = ends_;
  ++assumptions_;
}

}  // namespace zemem
