// A layer to put behind zemem. It offers extension functions that append copies inside the driver, where
// zemem has no hook: graphs of copies with their visit, and a function that zemem has never heard of.
#include <level_zero/ze_ddi.h>

#include <cstdlib>
#include <deque>
#include <string_view>
#include <utility>
#include <vector>

#include "api/newer_api.hpp"

namespace {

using namespace zemem;
using newer::Event;
using newer::List;

struct Copy {
  void* to;
  const void* from;
  std::size_t size;
  std::vector<Event> waits;
};

ze_pfnCommandListAppendMemoryCopy_t next_copy;
ze_pfnCommandListAppendBarrier_t next_barrier;
newer::ListHostSynchronize next_synchronize;
ze_pfnDriverGetExtensionFunctionAddress_t next_extension;
List capturing;
// The handle of a graph, executable or not, points to one of these.
std::deque<std::vector<Copy>> graphs;

ze_result_t copy(List list, void* to, const void* from, std::size_t size, Event signal, std::uint32_t count,
                 Event* waits) {
  if (list != capturing) return next_copy(list, to, from, size, signal, count, waits);
  graphs.back().push_back({to, from, size, {waits, waits + count}});
  return ZE_RESULT_SUCCESS;
}

// The test captures no barrier, so any barrier here is zemem's, and would wrongly become part of the
// program's graph.
ze_result_t barrier(List list, Event signal, std::uint32_t count, Event* waits) {
  if (list == capturing) std::abort();
  return next_barrier(list, signal, count, waits);
}

ze_result_t synchronize(List list, std::uint64_t timeout) {
  return list == capturing ? static_cast<ze_result_t>(newer::refused_during_graph_capture)
                           : next_synchronize(list, timeout);
}

ze_result_t begin_capture(List list, const void* /*chain*/) {
  capturing = list;
  graphs.emplace_back();
  return ZE_RESULT_SUCCESS;
}

ze_result_t end_capture(List /*list*/, newer::Graph* graph, void* /*chain*/) {
  capturing = nullptr;
  *graph = reinterpret_cast<newer::Graph>(&graphs.back());
  return ZE_RESULT_SUCCESS;
}

ze_result_t instantiate(newer::Graph graph, newer::ExecutableGraph* executable, void* /*chain*/) {
  *executable = reinterpret_cast<newer::ExecutableGraph>(
      &graphs.emplace_back(*reinterpret_cast<std::vector<Copy>*>(graph)));
  return ZE_RESULT_SUCCESS;
}

ze_result_t replay(List list, newer::ExecutableGraph graph, const void* /*chain*/, Event /*signal*/,
                   std::uint32_t /*count*/, Event* /*waits*/) {
  for (Copy& one : *reinterpret_cast<std::vector<Copy>*>(graph))
    next_copy(list, one.to, one.from, one.size, nullptr, one.waits.size(), one.waits.data());
  return ZE_RESULT_SUCCESS;
}

ze_result_t visit(newer::Graph graph, const newer::VisitDesc* desc) {
  return replay(desc->target, reinterpret_cast<newer::ExecutableGraph>(graph), nullptr, nullptr, 0, nullptr);
}

// Its last arguments are passed on the stack and in a floating-point register.
ze_result_t odd_copy(List list, int one, int two, int three, int four, int five, void* to, const void* from,
                     double size, Event wait) {
  if (one + two + three + four + five != 15) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  return next_copy(list, to, from, static_cast<std::size_t>(size), nullptr, 1, &wait);
}

ze_result_t extension(ze_driver_handle_t driver, const char* name, void** function) {
  const auto offer = [&](std::string_view own, auto* entry) {
    if (own == name) *function = reinterpret_cast<void*>(entry);
    return own == name;
  };
  const bool is_own = offer("zeCommandListBeginGraphCaptureExp", begin_capture) ||
                      offer("zeCommandListEndGraphCaptureExp", end_capture) ||
                      offer("zeCommandListInstantiateGraphExp", instantiate) ||
                      offer("zeCommandListAppendGraphExp", replay) || offer("zeGraphVisitExt", visit) ||
                      offer("zexCommandListAppendOddCopy", odd_copy);
  return is_own ? ZE_RESULT_SUCCESS : next_extension(driver, name, function);
}

template <typename Function>
void replace(Function& entry, Function own, Function& next) {
  if (entry != own) next = std::exchange(entry, own);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version, ze_command_list_dditable_t* table) {
  replace(table->pfnAppendMemoryCopy, copy, next_copy);
  replace(table->pfnAppendBarrier, barrier, next_barrier);
  if (const auto entry = newer_entry::zeCommandListHostSynchronize; entry.is_in(version))
    replace(reinterpret_cast<newer::ListHostSynchronize*>(table)[entry.position], synchronize,
            next_synchronize);
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t /*version*/, ze_driver_dditable_t* table) {
  replace(table->pfnGetExtensionFunctionAddress, extension, next_extension);
  return ZE_RESULT_SUCCESS;
}
}
#pragma GCC visibility pop
