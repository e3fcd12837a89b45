#include "telemetry/shortage_findings.hpp"

#include "provider/relaxed.hpp"
#include "telemetry/diagnosis.hpp"

namespace zemem {
namespace {

std::vector<std::string> holders_on(const MemoryView& view, snapshot::DeviceIndex device) {
  HeapProfile profile;
  for (Heap* heap : view.heaps())
    profile.add(*heap, [&](Owner owner) { return owner.device_index() == device; });
  return describe_holders(profile.largest_first(), view.diagnostics.symbols);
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
    const std::uint64_t variant = static_cast<std::uint64_t>(outcome.refusal) << 40 |
                                  std::uint64_t{request.owner.device_index().value_or(0)} << 8 |
                                  index_of(request.owner.kind);
    diagnostics.findings.add(
        {.id = diagnosis.id(), .at = diagnostics.stacks.capture(), .variant = variant}, [&] {
          return diagnosis.explain(holders_on(view, request.owner.device_index()), recent_calls_of(thread));
        });

    const char* drivers_text = nullptr;
    if (driver.handle != nullptr) next::last_error(driver.handle, &drivers_text);
    thread.drivers_failure = drivers_text != nullptr ? drivers_text : "";
    thread.failure = diagnosis.summary();
  });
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
        std::ranges::move(holders_on(view, device.index), std::back_inserter(explanation.details));
        return explanation;
      });
}

}  // namespace zemem
