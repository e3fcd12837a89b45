// How the WorkModel tracks graphs. While a list captures a graph, the commands appended to it do not run.
#include <algorithm>
#include <bit>

#include "support/best_effort.hpp"
#include "work/work_model.hpp"

namespace zemem {
namespace {

// A list joins a capture by waiting for a captured event, so only the driver knows whether it has.
bool is_capturing(const WorkQueue& list) {
  const ze_result_t result = next::synchronize_list(list.description.list, 0);
  return std::bit_cast<std::uint32_t>(result) == newer::refused_during_graph_capture;
}

}  // namespace

ze_result_t WorkModel::begin_capture(ze_command_list_handle_t handle, WorkQueue* list, newer::Graph graph,
                                     DriverCall in_driver) {
  std::unique_lock<std::mutex> access;
  if (list != nullptr) {
    access = std::unique_lock(list->call_mutex);
    // The driver will refuse this call.
    if (has_captures_ && is_capturing(*list)) return in_driver();
    // Once the capture has begun, the layer can neither wait for the list nor add a marker to it.
    prepare(*list, *barrier_, true);
  }
  Guard guard(lock_);
  graphs_.begin_capture(handle, graph);
  has_captures_ = true;
  guard.unlock();
  const ze_result_t result = in_driver();
  guard.lock();
  if (result != ZE_RESULT_SUCCESS) graphs_.end_capture(handle, nullptr);
  has_captures_ = graphs_.is_capturing();
  return result;
}

ze_result_t WorkModel::end_capture(ze_command_list_handle_t list, const newer::Graph* graph,
                                   DriverCall in_driver) {
  const ze_result_t result = let_driver_append(in_driver);
  if (result != ZE_RESULT_SUCCESS) return result;
  const LockGuard guard(lock_);
  best_effort([&] { graphs_.end_capture(list, graph != nullptr ? *graph : nullptr); });
  has_captures_ = graphs_.is_capturing();
  return result;
}

ze_result_t WorkModel::append_during_capture(WorkQueue& list, Lists lists, const Last& last,
                                             DriverCall in_driver) {
  if (is_capturing(list)) {
    note_captured(list, *last.command, lists);
    return in_driver();
  }
  prepare(list, *last.command, true);
  bool has_joined = false;
  const ze_result_t result = submit(list, lists, last, [&] {
    const ze_result_t appended = in_driver();
    has_joined = appended == ZE_RESULT_SUCCESS && is_capturing(list);
    // Returning anything but success withdraws the command's record, as a captured command does not run.
    return has_joined ? ZE_RESULT_NOT_READY : appended;
  });
  if (!has_joined) return result;
  note_captured(list, *last.command, lists);
  return ZE_RESULT_SUCCESS;
}

void WorkModel::note_captured(const WorkQueue& list, const Command& command, Lists lists) {
  const auto note = [&](const Command& captured) {
    // A replay of the graph signals and resets these events without the layer seeing it.
    distrust(captured.signal);
    distrust(captured.resets);
    const LockGuard guard(lock_);
    graphs_.add(list.description.list, captured.memory);
  };
  note(command);
  for (const RecordingRef& recording : lists) std::ranges::for_each(recording->commands, note);
}

ze_result_t WorkModel::instantiate(newer::Graph graph, const newer::ExecutableGraph* executable,
                                   DriverCall in_driver) {
  const ze_result_t result = in_driver();
  const LockGuard guard(lock_);
  if (result == ZE_RESULT_SUCCESS) best_effort([&] { graphs_.instantiate(graph, *executable); });
  return result;
}

void WorkModel::remove_graph(Graphs::Handle graph) {
  const LockGuard guard(lock_);
  graphs_.remove(graph);
}

void WorkModel::forget_graphs() {
  const LockGuard guard(lock_);
  graphs_.forget_all();
}

MemoryUse WorkModel::use_of_graph(Graphs::Handle graph) {
  const LockGuard guard(lock_);
  return graphs_.use_of(graph);
}

}  // namespace zemem
