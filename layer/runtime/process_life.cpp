#include "runtime/process_life.hpp"

#include <pthread.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <set>

#include "heap/inside_layer.hpp"
#include "runtime/call_boundary.hpp"
#include "runtime/interrupted_call.hpp"
#include "sanitizer/leaks.hpp"
#include "support/address_reserve.hpp"
#include "support/background_thread.hpp"
#include "support/bare_exit.hpp"
#include "support/no_signals.hpp"
#include "support/preload_facts.hpp"
#include "support/text.hpp"
#include "telemetry/shortage_findings.hpp"

namespace zemem {
namespace {

std::atomic<bool> is_watching_exit{false};
// Zero in a forked child until it allocates. A child of vfork sees its parent's id.
std::atomic<pid_t> allocating_process{0};
std::atomic<bool> is_wound_down{false};
std::atomic<bool> have_finalisers_begun{false};
std::atomic<bool> has_used_peer_memory{false};
// A signal handler that forks may have interrupted the layer; its child can then only exec or exit.
thread_local bool has_locked_for_fork __attribute__((tls_model("initial-exec"))) = false;
bool is_broken_child = false;
std::uint64_t inherited_requests = 0;
bool is_child = false;

void before_fork() {
  has_locked_for_fork = !is_inside_layer();
  if (!has_locked_for_fork) return;
  Lock::lock_all(LockRank{}, LockRank::pool);
  runtime().threads.wait_until_all_have_left();
  Lock::lock_all(LockRank::pool, LockRank::count);
}

void after_fork_in_parent() {
  if (has_locked_for_fork) Lock::unlock_all();
}

// A child can still query and free its parent's blocks. They are not the child's leaks, and their slabs are
// neither reused nor released.
void after_fork_in_child() {
  allocating_process = 0;
  is_broken_child = !has_locked_for_fork;
  if (is_broken_child) return;
  Lock::unlock_all();
  background_thread_count = 0;
  Runtime& layer = runtime();
  for (Driver* driver : layer.drivers.all()) driver->allocator.restart_in_child();
  layer.threads.restart_in_child();
  layer.work.restart_in_child();
  layer.cache_decay.restart_in_child();
  layer.diagnostics.findings.restart_in_child();
  layer.diagnostics.run_log.restart_in_child();
  layer.diagnostics.retries.restart_in_child();
  layer.failures.restart_in_child();
  layer.objects.restart_in_child();
  layer.trace.restart_in_child();
  layer.diagnostics.log.reopen_later();
  layer.report_writer.restart_in_child();
  inherited_requests = layer.statistics.process_totals().requests;
  is_child = true;
}

// If this is false, the layer does nothing at exit but set the exit status.
bool can_work_at_exit() { return !is_broken_child && !has_interrupted_a_call(); }

template <typename Work>
void run_at_exit(Work work) {
  const ReserveLoan loan;
  run_hook([&] {
    work();
    return ZE_RESULT_SUCCESS;
  });
}

// Symbolizes the stack of every live block. Destructors and finalisers will still free some, so it is not yet
// known which ones the leak check will show.
void name_stacks_ahead() {
  Runtime& layer = runtime();
  if (layer.services.checks.finds_mistakes) {
    std::set<StackId> stacks = layer.objects.places_of_piles();
    for (Driver* driver : layer.drivers.all()) {
      driver->heap.for_each(nullptr, [&](const Block& block) {
        if (block.state == BlockState::live && block.context_state == ContextState::alive)
          stacks.insert(block.allocated_at);
      });
    }
    layer.diagnostics.symbols.name_ahead(stacks);
  }
  name_unprinted_failures(layer.services.view);
  layer.report_writer.name_stacks_ahead();
}

// This is the last moment at which the drivers are certainly loaded, and so the last chance to check red
// zones and the quarantine.
void wind_down() {
  if (detail::the_runtime == nullptr || is_wound_down.exchange(true)) return;
  runtime().threads.stop_retiring();
  runtime().cache_decay.stop();
  if (!can_work_at_exit()) return;
  run_at_exit([] {
    runtime().cache_decay.wait_for_last_call();
    for (Driver* driver : runtime().drivers.all()) driver->allocator.wind_down();
    runtime().diagnostics.retries.report_all();
    // With no other threads, symbolizing can wait until the static destructors have freed their blocks, and
    // then there is often nothing left to symbolize.
    if (program_has_other_threads()) name_stacks_ahead();
  });
}

// For _exit, _Exit and quick_exit. No destructor has run, so a live block is not a leak. Unlike exit, these
// may be called from any signal handler, so in a handler the layer does nothing.
void before_bare_exit() {
  if (allocating_process != getpid() || detail::the_runtime == nullptr || is_wound_down) return;
  if (!runtime().services.checks.pads_blocks || is_broken_child || is_inside_layer() ||
      is_in_signal_handler())
    return;
  run_at_exit([] {
    for (Driver* driver : runtime().drivers.all()) driver->allocator.wind_down();
  });
}

void log_summary(const snapshot::Totals& totals) {
  const double share = totals.requests == 0 ? 0
                                            : 100.0 * static_cast<double>(totals.pooled_requests) /
                                                  static_cast<double>(totals.requests);
  runtime().diagnostics.log.write(
      LogLevel::info,
      "summary: {} requests, {:.4g}% pooled, {} driver allocations, peak requested {}, peak held {}",
      totals.requests, share, totals.driver_allocations, brief_size(totals.usage.peak_requested),
      brief_size(totals.usage.peak_held));
}

bool is_part_of_a_checked_run() {
  const PreloadFacts* facts = &zememPreloadFacts;
  return facts != nullptr && run_has_had_blocks_since(facts->started_at);
}

void report_nothing_checked(Diagnostics& diagnostics) {
  if (diagnostics.sycl.has_only_level_zero() && diagnostics.run_log.needs_every_block())
    return diagnostics.run_log.add_remark("Some process started SYCL and allocated nothing.");
  diagnostics.findings.add({.id = FindingId::nothing_checked}, [] {
    return Explanation{
        fmt::format("{} started Level Zero and allocated nothing, so this run says nothing about its memory",
                    printable(program_invocation_short_name)),
        {},
        is_sycl_loaded()
            ? "SYCL may have chosen another backend: run with ONEAPI_DEVICE_SELECTOR='level_zero:*'."
            : "Check that the program found its device. If it is a launcher, suppress nothing-checked:*."};
  });
}

// Calls no driver, as they are unloaded by now. Stacks are shown with the names that were looked up earlier.
void finish() {
  Runtime& layer = runtime();
  layer.threads.publish_all();
  Leaks leaks;
  for (Driver* driver : layer.drivers.all()) {
    if (layer.services.checks.finds_mistakes) leaks.add(driver->heap, nullptr, layer.diagnostics.runtimes);
  }
  layer.trace.finish();
  leaks.report_at_exit(layer.diagnostics);
  if (layer.services.checks.finds_mistakes) layer.objects.report_leaks();
  const snapshot::Totals totals = layer.statistics.process_totals();
  const bool has_seen_memory =
      totals.requests != layer.diagnostics.runtimes.probe_count() || has_used_peer_memory;
  if (layer.settings.has_testing_flag() && !is_child && !has_seen_memory &&
      !layer.diagnostics.findings.has_errors() && !is_part_of_a_checked_run())
    report_nothing_checked(layer.diagnostics);
  layer.diagnostics.findings.log_closing_lines();
  log_unprinted_failures(layer.services.view);
  if (!is_child || totals.requests != inherited_requests) log_summary(totals);
  layer.diagnostics.run_log.note_leak_check();
  layer.report_writer.finish();
}

void tell_of_skipped_leak_check() {
  if (!runtime().settings.has_testing_flag() || !runtime().diagnostics.log.shows(LogLevel::warn)) return;
  // This bypasses the log, which takes a lock and allocates.
  write_to_stderr("zemem: leaks were not checked, as a signal handler called exit in the middle of a call\n");
}

}  // namespace

void watch_forks() { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); }

void watch_exit() {
  if (allocating_process.load(std::memory_order_relaxed) != 0) return;
  allocating_process = getpid();
  if (is_watching_exit.exchange(true)) return;
  // A signal handler that called exit would wait for ever for the lock that atexit holds.
  const NoSignals no_signals;
  std::atexit(wind_down);
  std::at_quick_exit(before_bare_exit);
  if (auto* hook = &zememBeforeBareExit; hook != nullptr) *hook = before_bare_exit;
}

void name_if_finalising(StackId stack) {
  if (have_finalisers_begun && stack != StackId::none)
    best_effort([&] { runtime().diagnostics.symbols.name_ahead({stack}); });
}

void note_peer_memory() { has_used_peer_memory = true; }

void end_run_now() {
  Runtime& layer = runtime();
  best_effort([&] {
    layer.diagnostics.findings.log_closing_lines();
    layer.trace.finish();
    layer.report_writer.finish();
  });
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  // A raw system call, because the preload's _exit would check the red zones, which needs the busy device.
  for (;;) syscall(SYS_exit_group, layer.settings.error_exitcode.value_or(EXIT_FAILURE));
}

void before_finalisers() {
  have_finalisers_begun = true;
  wind_down();
  if (detail::the_runtime != nullptr && can_work_at_exit()) run_at_exit(name_stacks_ahead);
}

void after_finalisers(int status) {
  // Any errors that a broken child has recorded were found by its parent.
  if (detail::the_runtime == nullptr || is_broken_child) return;
  const NoCancellation no_cancellation;
  can_work_at_exit() ? run_at_exit(finish) : tell_of_skipped_leak_check();
  const std::optional<int>& replacement = runtime().settings.error_exitcode;
  // glibc lets a handler exit again: the remaining handlers run, and the streams are flushed.
  if (replacement && (status & 0xff) == 0 && runtime().diagnostics.findings.has_errors())
    std::exit(*replacement);
}

}  // namespace zemem
