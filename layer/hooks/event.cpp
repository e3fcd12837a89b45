// The EventPool, Event and Fence tables. The program's waits on these tell the layer that work has ended.
#include "hooks/hook_table.hpp"

namespace zemem {
namespace {

using newer::Event;
using Fence = ze_fence_handle_t;

ze_result_t synchronize_event(Event event, std::uint64_t timeout) {
  exit_gate.wait_if_closed();
  return runtime().work.await_signal(event, [&] { return next::synchronize_event(event, timeout); });
}

ze_result_t synchronize_fence(Fence fence, std::uint64_t timeout) {
  exit_gate.wait_if_closed();
  return runtime().work.await_signal(fence, [&] { return next_of<synchronize_fence>(fence, timeout); });
}

template <typename Signal>
ze_result_t query(Signal signal) {
  exit_gate.wait_if_closed();
  return runtime().work.await_signal(signal, [&] { return next_of<query<Signal>>(signal); });
}

template <typename Signal>
ze_result_t reset(Signal signal) {
  runtime().work.forget_signal(signal);
  return next_of<reset<Signal>>(signal);
}

ze_result_t destroy_event(Event event) {
  runtime().work.forget_signal(event);
  return next::destroy_event(event);
}

ze_result_t destroy_fence(Fence fence) {
  runtime().work.forget_signal(fence);
  return next_of<destroy_fence>(fence);
}

ze_result_t signal_event(Event event) {
  return run_hook([&] {
    runtime().work.distrust_signal(event);
    return next_of<signal_event>(event);
  });
}

}  // namespace

ZEMEM_HOOK_TABLE(EventPool) {
  table.keep(ZEMEM_ENTRY(ze_event_pool_dditable_t, pfnCreate), next::create_event_pool);
  table.keep(ZEMEM_ENTRY(ze_event_pool_dditable_t, pfnDestroy), next::destroy_event_pool);
}

ZEMEM_HOOK_TABLE(Event) {
  using Table = ze_event_dditable_t;
  table.keep(ZEMEM_ENTRY(Table, pfnCreate), next::create_event);
  table.hook(ZEMEM_ENTRY(Table, pfnDestroy), destroy_event, next::destroy_event);
  table.hook(ZEMEM_ENTRY(Table, pfnHostSynchronize), synchronize_event, next::synchronize_event);
  table.hook<query<Event>>(ZEMEM_ENTRY(Table, pfnQueryStatus));
  table.hook<reset<Event>>(ZEMEM_ENTRY(Table, pfnHostReset));
  table.hook<signal_event>(ZEMEM_ENTRY(Table, pfnHostSignal));
}

ZEMEM_HOOK_TABLE(Fence) {
  using Table = ze_fence_dditable_t;
  table.hook<destroy_fence>(ZEMEM_ENTRY(Table, pfnDestroy));
  table.hook<synchronize_fence>(ZEMEM_ENTRY(Table, pfnHostSynchronize));
  table.hook<query<Fence>>(ZEMEM_ENTRY(Table, pfnQueryStatus));
  table.hook<reset<Fence>>(ZEMEM_ENTRY(Table, pfnReset));
}

}  // namespace zemem
