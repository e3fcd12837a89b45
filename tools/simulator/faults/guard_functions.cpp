#include "simulator/faults/guard_functions.hpp"

#include <algorithm>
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
const Allocation* watchable_block(Address address) {
  const Allocation* allocation = is_watching() ? state().heap.holding(address) : nullptr;
  return allocation != nullptr && allocation->with_guards.size != 0 && !allocation->is_sealed &&
                 allocation->type != ZE_MEMORY_TYPE_DEVICE
             ? allocation
             : nullptr;
}

ze_result_t set_host_watch(Range written, bool is_on) {
  const Allocation* block = watchable_block(written.base);
  if (block == nullptr) return ZE_RESULT_SUCCESS;
  const Address start = written.base == block->base ? block->pages.base : round_up(written.base, page_size);
  const Address end =
      written.end() >= block->range().end() ? block->pages.end() : written.end() & ~(page_size - 1);
  if (start >= end) return ZE_RESULT_SUCCESS;
  catch_faults_in_closed_pages();
  HostWatch& watch = state().heap.host_watch();
  is_on ? watch.watch(block->pages, {start, end - start}) : watch.unwatch(block->pages, {start, end - start});
  return ZE_RESULT_SUCCESS;
}

// A kernel may be waiting for the host. One that has neither atomics nor volatile accesses has no sound way
// to.
ze_result_t let_work_end(std::span<const Address> blocks) {
  if (std::ranges::none_of(blocks, watchable_block)) return ZE_RESULT_SUCCESS;
  note_host_thread();
  bool may_wait_for_host = false;
  const Backlog work = state().scheduler.backlog(Scheduler::UpTo::job, [](const Job&) { return true; });
  for (const Backlog::Part& part : work.parts) {
    for (const Job& job : part.stream->jobs) {
      const auto* launch = std::get_if<Launch>(&job.action);
      may_wait_for_host |= launch != nullptr && launch->code->may_signal;
    }
  }
  using namespace std::chrono_literals;
  const std::chrono::nanoseconds limit = may_wait_for_host ? 50ms : 10s;
  return state().wait(limit.count(), [&] { return work.has_come_to_rest(); });
}

ze_result_t mark_unset(Range block) {
  Heap& heap = state().heap;
  heap.is_written_unseen(block.base) ? heap.unset_bytes().mark_written(block)
                                     : heap.unset_bytes().mark_unset(block);
  return ZE_RESULT_SUCCESS;
}

ze_result_t fill_lazily(Range pages, std::byte value) {
  return state().heap.fill_lazily(pages, value) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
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
    .watch_host = [](Range written) { entry<set_host_watch>(written, true); },
    .unwatch_host = [](Range written) { entry<set_host_watch>(written, false); },
    .let_work_end = [](std::span<const Address> blocks) { entry<let_work_end>(blocks); },
    .mark_unset = [](Range block) { entry<mark_unset>(block); },
    .fill_lazily = [](Range pages,
                      std::byte value) { return entry<fill_lazily>(pages, value) == ZE_RESULT_SUCCESS; },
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
