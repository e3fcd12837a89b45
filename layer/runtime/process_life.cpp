#include "runtime/process_life.hpp"

#include <pthread.h>

#include <cstdlib>
#include <set>

#include "heap/inside_layer.hpp"
#include "runtime/call_boundary.hpp"
#include "runtime/closing_thread.hpp"
#include "runtime/late_crashes.hpp"
#include "sanitizer/leaks.hpp"
#include "support/text.hpp"
#include "telemetry/shortage_findings.hpp"

namespace zemem {
namespace {

// How long the exit gate holds other threads. A destructor may join one of them, and is then this late.
constexpr std::chrono::milliseconds time_for_finalisers{250};
constexpr std::chrono::milliseconds time_for_running_calls{250};
constexpr std::chrono::hours time_for_leak_check{1};
constexpr std::chrono::seconds time_for_last_handlers{5};

std::atomic<bool> is_watching_exit{false};
std::atomic<bool> is_wound_down{false};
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

// The parent's blocks can still be queried and freed, but they are not this process's leaks, and their
// slabs are neither reused nor given back.
void after_fork_in_child() {
  is_broken_child = !has_locked_for_fork;
  if (is_broken_child) return;
  Lock::unlock_all();
  background_thread_count = 0;
  exit_gate.restart_in_child();
  Runtime& layer = runtime();
  for (Driver* driver : layer.drivers.all()) driver->allocator.restart_in_child();
  layer.threads.restart_in_child();
  layer.work.restart_in_child();
  layer.cache_decay.restart_in_child();
  layer.diagnostics.findings.restart_in_child();
  layer.failures.restart_in_child();
  layer.objects.restart_in_child();
  layer.trace.restart_in_child();
  layer.diagnostics.log.reopen_later();
  layer.report_writer.restart_in_child();
  inherited_requests = layer.statistics.process_totals().requests;
  is_child = true;
}

bool can_take_locks() { return detail::the_runtime != nullptr && !is_broken_child && !is_inside_layer(); }

// Threads that call only what the layer does not hook cannot be held back. The slow part of the leak check is
// therefore done ahead, while the loader and the drivers still work.
void name_live_stacks_ahead() {
  if (!program_has_other_threads() || !runtime().services.checks_calls()) return;
  std::set<StackId> stacks;
  for (Driver* driver : runtime().drivers.all()) {
    driver->heap.for_each(nullptr, [&](const Block& block) {
      if (block.state == BlockState::live && stacks.size() < Findings::most_places)
        stacks.insert(block.allocated_at);
    });
  }
  for (const StackId stack : stacks) runtime().diagnostics.symbols.resolve(stack);
}

// The last moment at which the drivers are certainly there, and so the last look at any block's bytes.
void wind_down() {
  if (!can_take_locks() || is_wound_down.exchange(true)) return;
  const NoCancellation no_cancellation;
  exit_gate.close_for(time_for_leak_check);
  hold_late_crashes();
  runtime().threads.stop_retiring();
  exit_gate.wait_for_passages(time_for_running_calls);
  runtime().cache_decay.stop();
  run_hook([] {
    for (Driver* driver : runtime().drivers.all()) driver->allocator.wind_down();
    name_live_stacks_ahead();
    return ZE_RESULT_SUCCESS;
  });
  // The program's own exit handlers come next, and a crash during those is not of the layer's making.
  stop_holding_late_crashes();
  exit_gate.close_for(time_for_finalisers);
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

void report_nothing_checked(Diagnostics& diagnostics) {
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

// Calls no driver: they are gone.
void finish() {
  Runtime& layer = runtime();
  layer.threads.publish_all();
  Leaks leaks;
  for (Driver* driver : layer.drivers.all()) {
    if (layer.services.checks_calls()) leaks.add(driver->heap, nullptr, layer.diagnostics.sycl);
  }
  layer.trace.finish();
  leaks.report("at exit", layer.diagnostics);
  if (layer.services.checks_calls()) layer.objects.report_leaks();
  const snapshot::Totals totals = layer.statistics.process_totals();
  const bool has_seen_memory =
      totals.requests != layer.diagnostics.sycl.probe_count() || has_used_peer_memory;
  if (layer.settings.is_judged() && !is_child && !has_seen_memory && !layer.diagnostics.findings.has_errors())
    report_nothing_checked(layer.diagnostics);
  layer.diagnostics.findings.log_closing_lines();
  log_unprinted_failures(layer.services.view);
  if (!is_child || totals.requests != inherited_requests) log_summary(totals);
  layer.report_writer.finish();
}

constinit ClosingThread closing_thread([] {
  ExitGate::let_this_thread_pass();
  run_hook([] {
    finish();
    return ZE_RESULT_SUCCESS;
  });
});

}  // namespace

void watch_forks() { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); }

void watch_exit() {
  if (!is_watching_exit.load(std::memory_order_relaxed) && !is_watching_exit.exchange(true))
    std::atexit(wind_down);
}

void note_peer_memory() { has_used_peer_memory = true; }

void before_finalisers() {
  const NoCancellation no_cancellation;
  wind_down();
  if (!can_take_locks()) return;
  exit_gate.close_for(time_for_finalisers);
  hold_late_crashes();
  closing_thread.prepare();
}

void after_finalisers(int status) {
  if (!can_take_locks()) return;
  const NoCancellation no_cancellation;
  exit_gate.close_for(time_for_leak_check);
  hold_late_crashes();
  closing_thread.run();
  exit_gate.close_for(time_for_last_handlers);
  const std::optional<int>& replacement = runtime().settings.error_exitcode;
  // glibc lets a handler exit again: the remaining handlers run, and the streams are flushed.
  if (replacement && (status & 0xff) == 0 && runtime().diagnostics.findings.has_errors())
    std::exit(*replacement);
}

}  // namespace zemem
