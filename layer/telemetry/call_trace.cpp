#include "telemetry/call_trace.hpp"

#include "provider/result_name.hpp"
#include "support/no_cancellation.hpp"

namespace zemem {

CallTrace::CallTrace(const MemoryView& view)
    : view_(view), log_(view.diagnostics.log), timeline_(view.diagnostics.settings, log_) {
  view.diagnostics.findings.set_listener(
      [this](std::string_view title, std::string_view message) { timeline_.add_finding(title, message); });
}

void CallTrace::write_call(std::string_view function, Owner owner, Range block, ze_result_t result) {
  best_effort([&] {
    log_.write(LogLevel::trace, "{}: {} at {:#x}: {}", function, counted(block.size, "byte"), block.base,
               name_of(result));
    if (!timeline_.is_on() || result != ZE_RESULT_SUCCESS) return;
    {
      ThreadState& thread = view_.threads.current();
      const ThreadState::Access access(thread);
      thread.publish();
    }
    timeline_.add_call(function, block, owner.device_index(), view_.statistics.totals(owner.device_index()));
  });
}

void CallTrace::write_append(std::string_view function, ze_command_list_handle_t list, ze_result_t result) {
  best_effort(
      [&] { log_.write(LogLevel::trace, "{}: on list {}: {}", function, fmt::ptr(list), name_of(result)); });
}

void CallTrace::write_duration(std::string_view function, double start) {
  constexpr double shortest_shown = 1e-3;
  const double seconds = seconds_since_start() - start;
  if (seconds < shortest_shown) return;
  const NoCancellation no_cancellation;
  best_effort([&] {
    log_.write(LogLevel::trace, "{} took {:.1f} ms", function, seconds * 1e3);
    timeline_.add_duration(function, start, seconds);
  });
}

void CallTrace::finish() {
  best_effort([&] {
    for (Heap* heap : view_.heaps()) {
      for (const Device& device : heap->facts().devices) {
        if (device.root == &device)
          timeline_.add_counters(device.index, view_.statistics.totals(device.index));
      }
    }
    timeline_.add_counters(std::nullopt, view_.statistics.totals(std::nullopt));
  });
}

}  // namespace zemem
