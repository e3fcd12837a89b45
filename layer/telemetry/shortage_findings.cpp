#include "telemetry/shortage_findings.hpp"

#include "provider/relaxed.hpp"
#include "telemetry/diagnosis.hpp"
#include "telemetry/holders.hpp"
#include "telemetry/slab_map.hpp"

namespace zemem {
namespace {

std::vector<snapshot::Pool> copy_pools(const MemoryView& view, snapshot::DeviceIndex device) {
  constexpr std::size_t most_run_text = 1'000'000;
  SlabMapper mapper(most_run_text);
  std::vector<snapshot::Pool> pools;
  for (Heap* heap : view.heaps()) {
    for (Pool* pool : heap->slabs().pools()) {
      if (pool->owner().device_index() == device) pools.push_back(mapper.describe(*pool));
    }
  }
  return pools;
}

// Keeps a failure for the report if memory was short. Gives a number that changes when the finding should be
// printed again, because other call sites hold the memory now.
unsigned log_failure(const MemoryView& view, const snapshot::Profile& profile, FindingId id,
                     const std::string& message, StackId stack) {
  if (id != FindingId::out_of_memory && id != FindingId::over_budget) return 0;
  return view.failures.add(
      profile, {.id = std::string(kind_of(id).name), .message = message, .stack = as_index(stack)},
      [&] { return copy_pools(view, profile.device); });
}

std::vector<RecentCall> recent_calls_of(ThreadState& thread) {
  const ThreadState::Access access(thread);
  std::vector<RecentCall> calls;
  for (std::size_t age = thread.calls.size(); age-- > 0;) calls.push_back(thread.calls.recent(age));
  return calls;
}

}  // namespace

void report_failure(const MemoryView& view, const DriverFacts& driver, const Request& request,
                    const Outcome& outcome) {
  Diagnostics& diagnostics = view.diagnostics;
  best_effort([&] {
    view.threads.publish_all();
    ThreadState& thread = view.threads.current();
    const RelaxedRequest sent(request, diagnostics.settings);
    const Diagnosis diagnosis(sent.get(), outcome, diagnostics.settings, view.statistics, view.budget);
    const StackId stack = diagnostics.stacks.capture();
    const snapshot::Profile profile = view.profile.live(request.owner.device_index());
    const std::uint64_t holder_changes =
        log_failure(view, profile, diagnosis.id(), diagnosis.message(), stack);
    const std::uint64_t variant = holder_changes << 48 | static_cast<std::uint64_t>(outcome.refusal) << 40 |
                                  std::uint64_t{request.owner.device_index().value_or(0)} << 8 |
                                  index_of(request.owner.kind);
    diagnostics.findings.add({.id = diagnosis.id(), .at = stack, .variant = variant}, [&] {
      return diagnosis.explain(describe_holders(profile, diagnostics.symbols), recent_calls_of(thread));
    });

    const char* drivers_text = nullptr;
    if (driver.handle != nullptr) next::last_error(driver.handle, &drivers_text);
    thread.drivers_failure = drivers_text != nullptr ? drivers_text : "";
    thread.failure = diagnosis.summary();
  });
}

void log_unprinted_failures(const MemoryView& view) {
  for (const snapshot::Profile& profile : view.failures.unprinted()) {
    if (!profile.failure) continue;
    view.diagnostics.log.write(LogLevel::error, "the latest failure came after {:.3f} s: {}\n  {}",
                               profile.seconds, profile.failure->message,
                               fmt::join(describe_holders(profile, view.diagnostics.symbols), "\n  "));
  }
}

void report_overcommit(const MemoryView& view, const Device& device) {
  Diagnostics& diagnostics = view.diagnostics;
  diagnostics.findings.add(
      {.id = FindingId::overcommit, .at = diagnostics.stacks.capture(), .variant = device.index}, [&] {
        const snapshot::Totals totals = view.statistics.totals(device.index);
        const Bytes held = totals.usage.held;
        const Bytes peers = view.statistics.peer_resident(device.index);
        Explanation explanation{
            fmt::format("device {} now holds {}, and has only {}", device.index, exact_size(held + peers),
                        exact_size(device.root->total)),
            {"The driver allowed it, but using it all can hang the machine or lose the device."},
            "Use less, or run with --budget=90% (ZEMEM_BUDGET) to have such requests refused.",
            device.index};
        if (peers != 0)
          explanation.details.push_back(
              fmt::format("Of that, {} is other devices' memory, made resident here.", brief_size(peers)));
        if (totals.usage.requested + peers <= device.root->total) {
          explanation.details.push_back(describe_overhead(totals.idle, diagnostics.settings));
          explanation.advice += " " + advise_on_overhead(diagnostics.settings);
        }
        std::ranges::move(describe_holders(view.profile.live(device.index), diagnostics.symbols),
                          std::back_inserter(explanation.details));
        return explanation;
      });
}

}  // namespace zemem
