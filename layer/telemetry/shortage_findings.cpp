#include "telemetry/shortage_findings.hpp"

#include "format/block_purpose.hpp"
#include "provider/relaxed.hpp"
#include "provider/result_name.hpp"
#include "support/address_reserve.hpp"
#include "telemetry/diagnosis.hpp"
#include "telemetry/holders.hpp"
#include "telemetry/pool_copy.hpp"

namespace zemem {
namespace {

// Keeps a failure for the report if memory was short. Gives a number that changes when the finding should be
// printed again, because other call sites hold the memory now.
unsigned log_failure(const MemoryView& view, const snapshot::Profile& profile, FindingId id,
                     const std::string& message, StackId stack) {
  if (id != FindingId::out_of_memory && id != FindingId::over_budget) return 0;
  return view.failures.add(
      profile, {.id = std::string(kind_of(id).name), .message = message, .stack = as_index(stack)},
      [&] { return copy_pools(view, profile.device); });
}

// A framework's user cannot free or split its buffers, but has settings that make them smaller.
void add_purpose(Explanation& explanation, const Diagnosis& diagnosis, const snapshot::Stack& stack) {
  const auto purpose = purpose_of(stack);
  if (!purpose) return;
  explanation.details.insert(
      explanation.details.begin(),
      fmt::format("The request is for {}'s {}.", purpose->framework->name, purpose->noun));
  if (diagnosis.is_about_own_use()) explanation.advice = purpose->framework->how_to_use_less;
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
  best_effort([&] {
    const RelaxedRequest sent(request, view.diagnostics.settings);
    const FailedCall call{
        function_for(request.owner.kind), request.owner, outcome, request.size, request.size, &sent.get()};
    // Intel's driver also gives this result for a device that is not in the context.
    if (outcome.result == ZE_RESULT_ERROR_DEVICE_LOST && request.owner.device != nullptr &&
        is_lost(*request.owner.device)) {
      report_lost_device(view, call, {});
    } else {
      report_failure(view, driver, call);
    }
  });
}

void report_lost_device(const MemoryView& view, const FailedCall& call,
                        std::span<const std::string_view> submissions) {
  Diagnostics& diagnostics = view.diagnostics;
  // The place is given as the `other` stack, so that losses at different places count as one finding.
  diagnostics.findings.add({.id = FindingId::device_lost, .other = diagnostics.stacks.capture()}, [&] {
    view.threads.publish_all();
    const Device& device = *call.owner.device->root;
    const Bytes held =
        view.statistics.totals(device.index).usage.held + view.statistics.peer_resident(device.index);
    Explanation explanation{
        fmt::format("{} failed: {}", call.function, name_of(call.outcome.result)),
        {fmt::format("Device {} has {} of {} in use.", device.index, brief_size(held),
                     brief_size(device.total))},
        held > device.total ? "That is more than it has: use less, or run with --budget=90% (ZEMEM_BUDGET)."
                            : "A kernel or copy may have touched memory that it must not, or run too long: "
                              "try --check=full, and see dmesg.",
        device.index,
        "at"};
    std::vector<std::string>& details = explanation.details;
    std::ranges::move(view.objects.describe_numerous(), std::back_inserter(details));
    std::ranges::move(describe_holders(view.profile.live(device.index), diagnostics.symbols),
                      std::back_inserter(details));
    if (!submissions.empty())
      details.push_back(fmt::format("The last submissions: {}.", fmt::join(submissions, ", ")));
    std::ranges::move(describe_recent_calls(recent_calls_of(view.threads.current())),
                      std::back_inserter(details));
    return explanation;
  });
}

void report_failure(const MemoryView& view, const DriverFacts& driver, const FailedCall& call) {
  Diagnostics& diagnostics = view.diagnostics;
  const ReserveLoan loan;
  best_effort([&] {
    view.threads.publish_all();
    ThreadState& thread = view.threads.current();
    const Diagnosis diagnosis(call, view);
    const StackId stack = diagnostics.stacks.capture();
    const snapshot::Profile profile = view.profile.live(call.owner.device_index());
    const std::uint64_t holder_changes =
        log_failure(view, profile, diagnosis.id(), diagnosis.message(), stack);
    const std::uint64_t variant =
        holder_changes << 48 | static_cast<std::uint64_t>(call.outcome.refusal) << 40 |
        std::uint64_t{call.owner.device_index().value_or(0)} << 8 | index_of(call.owner.kind);
    diagnostics.retries.on_failure({.id = diagnosis.id(), .at = stack, .variant = variant}, call.size, [&] {
      Explanation explanation =
          diagnosis.explain(describe_holders(profile, diagnostics.symbols), recent_calls_of(thread));
      add_purpose(explanation, diagnosis, diagnostics.symbols.resolve(stack));
      return explanation;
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

void name_unprinted_failures(const MemoryView& view) {
  for (const snapshot::Profile& profile : view.failures.unprinted())
    name_profile(profile, view.diagnostics.symbols);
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
