#include "simulator/faults/guard_functions.hpp"

#include "simulator/faults/watch.hpp"
#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

thread_local guards::Layout* layout = nullptr;
thread_local std::uint32_t launch_site = 0;

ze_result_t watch(guards::Observer* observer, guards::KernelChecks checks) {
  start_watching(*observer, checks);
  return ZE_RESULT_SUCCESS;
}

ze_result_t seal(Address base) {
  if (Allocation* allocation = state().heap.holding(base)) state().heap.seal(*allocation);
  rearm_guards();
  return ZE_RESULT_SUCCESS;
}

constinit guards::Functions functions{
    .set_layout = [](guards::Layout* wanted) { layout = wanted; },
    .watch = [](guards::Observer* observer, guards::KernelChecks checks) { entry<watch>(observer, checks); },
    .seal = [](Address base) { entry<seal>(base); },
    .set_launch_site = [](std::uint32_t site) { launch_site = site; },
    .limits_allocations =
        [] {
          const std::lock_guard hold(state().lock);
          return state().config.max_allocations != UINT64_MAX;
        }};

}  // namespace

guards::Layout* wanted_layout() { return layout; }
std::uint32_t current_launch_site() { return launch_site; }

void* guard_extension(std::string_view name) { return name == guards::extension_name ? &functions : nullptr; }

}  // namespace zemem::sim
