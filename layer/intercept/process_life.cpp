#include "intercept/process_life.hpp"

#include <level_zero/loader/ze_loader.h>
#include <pthread.h>

#include <cstdlib>

#include "check/leaks.hpp"
#include "intercept/closing_thread.hpp"
#include "intercept/hooks.hpp"
#include "intercept/reclaim.hpp"

namespace zemem {
namespace {

std::atomic<bool> is_watching_exit{false};
std::atomic<bool> is_wound_down{false};
// A signal handler that forks may have interrupted the layer; its child can then only exec or exit.
thread_local bool has_locked_for_fork __attribute__((tls_model("initial-exec"))) = false;
bool is_broken_child = false;
std::uint64_t inherited_requests = 0;
bool is_child = false;

bool is_inside_layer() {
  return Lock::any_held_by_this_thread() || (this_thread_state != nullptr && this_thread_state->is_entered);
}

void before_fork() {
  has_locked_for_fork = !is_inside_layer();
  if (!has_locked_for_fork) return;
  Lock::lock_all(LockRank{}, LockRank::pool);
  layer().threads.wait_until_all_have_left();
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
  Layer& state = layer();
  for (Driver* driver : state.drivers.all()) {
    driver->pools.restart_in_child();
    driver->ledger.restart_in_child();
    while (driver->whole_cache.take_newest_if([](const auto&) { return true; })) {
    }
  }
  state.threads.restart_in_child();
  state.access.restart_in_child();
  state.work.restart_in_child();
  state.reporting.findings.restart_in_child();
  state.reporting.timeline.restart_in_child();
  state.reporting.log.reopen_later();
  state.report_writer.restart_in_child();
  inherited_requests = state.accounts.process_totals().requests;
  is_child = true;
}

bool can_take_locks() { return detail::the_layer != nullptr && !is_broken_child && !is_inside_layer(); }

// The last moment at which the drivers are certainly there, and so the last look at any block's bytes.
void wind_down() {
  if (!can_take_locks() || is_wound_down.exchange(true)) return;
  layer().threads.wind_down();
  if (!layer().is_full) return;
  run_hook([] {
    for (Driver* driver : layer().drivers.all()) {
      const LockGuard guard(driver->reclaim);
      check_live_red_zones(*driver, nullptr, "at exit");
      check_quarantine(*driver);
    }
    return ZE_RESULT_SUCCESS;
  });
}

void log_summary(const snapshot::Totals& totals) {
  const double share = totals.requests == 0 ? 0
                                            : 100.0 * static_cast<double>(totals.pooled_requests) /
                                                  static_cast<double>(totals.requests);
  layer().reporting.log.write(
      LogLevel::info,
      "summary: {} requests, {:.4g}% pooled, {} driver allocations, peak requested {}, peak held {}",
      totals.requests, share, totals.driver_allocations, brief_size(totals.usage.peak_requested),
      brief_size(totals.usage.peak_held));
}

// Calls no driver: they are gone.
void finish() {
  Layer& state = layer();
  state.threads.publish_all();
  Leaks leaks;
  for (Driver* driver : state.drivers.all()) {
    if (state.settings.check != CheckMode::off)
      leaks.add(driver->pools, driver->ledger, state.records_all, nullptr);
    for (const Device& device : driver->facts.devices) {
      if (device.root == &device)
        state.reporting.timeline.add_counters(device.index, state.accounts.totals(device.index));
    }
  }
  state.reporting.timeline.add_counters(std::nullopt, state.accounts.totals(std::nullopt));
  leaks.report("at exit", state.reporting);
  state.reporting.findings.log_repeats();
  const snapshot::Totals totals = state.accounts.process_totals();
  if (!is_child || totals.requests != inherited_requests) log_summary(totals);
  state.report_writer.finish();
}

constinit ClosingThread closing_thread([] {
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

// The dispatcher calls these.

ZEMEM_EXPORT void zememLayerWindDown() {
  wind_down();
  if (can_take_locks()) closing_thread.prepare();
}

ZEMEM_EXPORT void zememLayerFinish(int status) {
  if (!can_take_locks()) return;
  closing_thread.run();
  const std::optional<int>& replacement = layer().settings.error_exitcode;
  // glibc lets a handler exit again: the remaining handlers run, and the streams are flushed.
  if (replacement && (status & 0xff) == 0 && layer().reporting.findings.has_errors()) std::exit(*replacement);
}

ZEMEM_EXPORT ze_result_t zelLoaderGetVersion(zel_component_version_t* version) {
  *version = {"zemem", ZE_API_VERSION_CURRENT, {ZEMEM_VERSION_NUMBERS}};
  return ZE_RESULT_SUCCESS;
}

}  // namespace zemem
