#include "simulator/faults/guard_functions.hpp"

#include <utility>

#include "simulator/faults/watch.hpp"
#include "simulator/tables.hpp"

namespace zemem::sim {
namespace {

thread_local guards::Layout* layout = nullptr;
thread_local std::uint32_t launch_site = 0;
thread_local guards::Epoch launch_epoch = 0;
thread_local guards::LaunchTag launch_tag = 0;

ze_result_t watch(guards::Observer* observer, guards::KernelChecks checks) {
  start_watching(*observer, checks);
  return ZE_RESULT_SUCCESS;
}

ze_result_t close_unused_pages() {
  state().heap.close_unused_pages();
  return ZE_RESULT_SUCCESS;
}

ze_result_t seal(Address base) {
  if (Allocation* allocation = state().heap.holding(base)) state().heap.seal(*allocation);
  rearm_guards();
  return ZE_RESULT_SUCCESS;
}

// Only a guarded block has its pages to itself.
std::optional<Range> pages_to_watch(Address base) {
  const Allocation* allocation = state().heap.holding(base);
  if (!is_watching() || allocation == nullptr || allocation->with_guards.size == 0 || allocation->is_sealed ||
      allocation->type == ZE_MEMORY_TYPE_DEVICE) {
    return std::nullopt;
  }
  return allocation->pages;
}

ze_result_t watch_block(Address base, std::uint32_t site) {
  if (const auto pages = pages_to_watch(base)) {
    catch_host_touches();
    state().heap.host_watch().watch(*pages, site);
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t unwatch_block(Address base) {
  if (const auto pages = pages_to_watch(base)) state().heap.host_watch().unwatch(*pages);
  return ZE_RESULT_SUCCESS;
}

constinit guards::Functions functions{
    .set_layout = [](guards::Layout* wanted) { layout = wanted; },
    .watch = [](guards::Observer* observer, guards::KernelChecks checks) { entry<watch>(observer, checks); },
    .close_unused_pages = [] { entry<close_unused_pages>(); },
    .seal = [](Address base) { entry<seal>(base); },
    .set_launch_site =
        [](std::uint32_t site, guards::Epoch epoch) {
          launch_site = site;
          launch_epoch = epoch;
        },
    .set_launch_tag = [](guards::LaunchTag tag) { launch_tag = tag; },
    .watch_host = [](Address base, std::uint32_t site) { entry<watch_block>(base, site); },
    .unwatch_host = [](Address base) { entry<unwatch_block>(base); },
    .limits_allocations =
        [] {
          const std::lock_guard hold(state().lock);
          return state().config.max_allocations != UINT64_MAX;
        }};

}  // namespace

guards::Layout* wanted_layout() { return layout; }
std::uint32_t current_launch_site() { return launch_site; }
guards::Epoch current_launch_epoch() { return launch_epoch; }
guards::LaunchTag current_launch_tag() { return std::exchange(launch_tag, 0); }

void* guard_extension(std::string_view name) { return name == guards::extension_name ? &functions : nullptr; }

}  // namespace zemem::sim
