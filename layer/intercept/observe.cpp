#include "intercept/observe.hpp"

#include "check/census.hpp"
#include "driver/next.hpp"
#include "driver/result_name.hpp"
#include "intercept/reclaim.hpp"
#include "limits/diagnosis.hpp"
#include "limits/relaxed.hpp"

namespace zemem {
namespace {

std::vector<std::string> holders_on(snapshot::DeviceIndex device) {
  Layer& state = layer();
  Census census;
  for (Driver* driver : state.drivers.all()) {
    census.add(driver->pools, driver->ledger, state.records_all,
               [&](Owner owner) { return owner.device_index() == device; });
  }
  return describe_holders(census.largest_first(), state.reporting.symbols);
}

std::vector<RecentCall> recent_calls_of(ThreadState& thread) {
  const ThreadState::Own own(thread);
  std::vector<RecentCall> calls;
  for (std::size_t age = thread.calls.size(); age-- > 0;) calls.push_back(thread.calls.recent(age));
  return calls;
}

}  // namespace

void observe_call(std::string_view function, Owner owner, Range block, ze_result_t result) {
  Layer& state = layer();
  Reporting& reporting = state.reporting;
  if (!reporting.log.shows(LogLevel::trace) && !reporting.timeline.is_on()) return;
  best_effort([&] {
    reporting.log.write(LogLevel::trace, "{}: {} at {:#x}: {}", function, counted(block.size, "byte"),
                        block.base, name_of(result));
    if (!reporting.timeline.is_on() || result != ZE_RESULT_SUCCESS) return;
    {
      ThreadState& thread = state.threads.current();
      const ThreadState::Own own(thread);
      thread.publish();
    }
    reporting.timeline.add_call(function, block, owner.device_index(),
                                state.accounts.totals(owner.device_index()));
  });
}

void trace_append(std::string_view function, ze_command_list_handle_t list, ze_result_t result) {
  best_effort([&] {
    layer().reporting.log.write(LogLevel::trace, "{}: on list {}: {}", function, fmt::ptr(list),
                                name_of(result));
  });
}

void explain_failure(Driver& driver, const Request& request, const Outcome& outcome) {
  Layer& state = layer();
  best_effort([&] {
    state.threads.publish_all();
    ThreadState& thread = state.threads.current();
    const RelaxedRequest sent(request, state.settings);
    const Diagnosis diagnosis(sent.get(), outcome, state.settings, state.accounts);
    const std::uint64_t variant = static_cast<std::uint64_t>(outcome.refusal) << 40 |
                                  std::uint64_t{request.owner.device_index().value_or(0)} << 8 |
                                  index_of(request.owner.kind);
    state.reporting.findings.add(
        {.id = diagnosis.id(), .at = state.reporting.stacks.capture(), .variant = variant},
        [&] { return diagnosis.explain(holders_on(request.owner.device_index()), recent_calls_of(thread)); });

    const char* drivers_text = nullptr;
    if (driver.facts.handle != nullptr) next::last_error(driver.facts.handle, &drivers_text);
    thread.drivers_failure = drivers_text != nullptr ? drivers_text : "";
    thread.failure = diagnosis.summary();
  });
}

void check_overcommit(const Device& device) {
  Layer& state = layer();
  if (!state.accounts.is_newly_overcommitted(device)) return;
  // It may be only the layer's own idle memory that passes the total.
  best_effort(release_idle_memory);
  if (!state.accounts.is_newly_overcommitted(device) || !state.accounts.note_overcommit(device)) return;
  state.reporting.findings.add(
      {.id = FindingId::overcommit, .at = state.reporting.stacks.capture(), .variant = device.index}, [&] {
        const snapshot::Totals totals = state.accounts.totals(device.index);
        const Bytes held = totals.usage.held;
        const Bytes peers = state.accounts.peer_resident(device.index);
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
          explanation.details.push_back(describe_overhead(totals.idle, state.settings));
          explanation.advice += " " + advise_on_overhead(state.settings);
        }
        std::ranges::move(holders_on(device.index), std::back_inserter(explanation.details));
        return explanation;
      });
}

}  // namespace zemem
