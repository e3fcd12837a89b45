// The Graph and ExecutableGraph tables, and the CommandList table's captures and replays.
#include "hooks/command_list.hpp"

namespace zemem {
namespace {

using newer::Event;
using newer::ExecutableGraph;
using newer::Graph;
using newer::List;

ze_result_t begin_capture(List list, const void* chain) {
  const auto in_driver = [&] { return next_of<begin_capture>(list, chain); };
  return run_hook([&] { return runtime().lists.begin_capture(list, nullptr, in_driver); });
}

ze_result_t begin_capture_into(List list, Graph graph, const void* chain) {
  const auto in_driver = [&] { return next_of<begin_capture_into>(list, graph, chain); };
  return run_hook([&] { return runtime().lists.begin_capture(list, graph, in_driver); });
}

ze_result_t end_capture(List list, const void* chain, Graph* graph) {
  const auto in_driver = [&] { return next_of<end_capture>(list, chain, graph); };
  return run_hook([&] { return runtime().work.end_capture(list, graph, in_driver); });
}

ze_result_t append_graph(List list, ExecutableGraph graph, const void* chain, Event signal,
                         std::uint32_t count, Event* waits) {
  const Append call{"zeCommandListAppendGraphExt", list, signals_of(signal, count, waits)};
  const auto in_driver = [&] { return next_of<append_graph>(list, graph, chain, signal, count, waits); };
  return run_hook([&] { return runtime().lists.append_graph(call, graph, in_driver); });
}

ze_result_t instantiate(Graph graph, const void* chain, ExecutableGraph* executable) {
  const auto in_driver = [&] { return next_of<instantiate>(graph, chain, executable); };
  return run_hook([&] { return runtime().work.instantiate(graph, executable, in_driver); });
}

template <typename Handle>
ze_result_t destroy_graph(Handle graph) {
  runtime().work.remove_graph(graph);
  return next_of<destroy_graph<Handle>>(graph);
}

}  // namespace

void hook_graphs(const HookTable& table) {
  table.hook<begin_capture>(newer_entry::zeCommandListBeginGraphCaptureExt);
  table.hook<begin_capture_into>(newer_entry::zeCommandListBeginCaptureIntoGraphExt);
  table.hook<end_capture>(newer_entry::zeCommandListEndGraphCaptureExt);
  table.hook<append_graph>(newer_entry::zeCommandListAppendGraphExt);
}

ZEMEM_HOOK_TABLE(Graph) {
  table.hook<instantiate>(newer_entry::zeGraphInstantiateExt);
  table.hook<destroy_graph<Graph>>(newer_entry::zeGraphDestroyExt);
}

ZEMEM_HOOK_TABLE(ExecutableGraph) {
  table.hook<destroy_graph<ExecutableGraph>>(newer_entry::zeExecutableGraphDestroyExt);
}

}  // namespace zemem
