#include "runtime/driver_calls.hpp"

#include "provider/device_state.hpp"
#include "sanitizer/call_errors.hpp"

namespace zemem {

// A call that has no device is attributed to the one on which the process holds the most memory.
const Device* DriverCalls::device_of(const CallFacts& call) const {
  if (const Device* named = drivers_.find(call.device)) return named;
  const auto held_on = [&](const Device& device) {
    return services_.statistics.totals(device.index).usage.held;
  };
  const Device* fullest = nullptr;
  for (const Driver* driver : drivers_.all()) {
    for (const Device& device : driver->facts.devices) {
      if (fullest == nullptr || held_on(device) > held_on(*fullest)) fullest = &device;
    }
  }
  return fullest;
}

ze_result_t DriverCalls::make_with_retry(const CallFacts& call, DriverCall in_driver) {
  const CallTrace::Timer timer(services_.trace, call.function);
  ze_result_t result = in_driver();
  if (!is_failure(result)) return result;
  unsigned tries = 0;
  if (is_out_of_memory(result) && !drivers_.all().empty()) {
    // Any heap will do: a trim reaches those of all drivers.
    drivers_.all().front()->heap.trim_and_retry([&] {
      if (tries++ != 0) result = in_driver();
      return Allocation{{result}};
    });
  }
  if (is_failure(result))
    explain(call, result, tries > 1 ? Attempts::repeated : Attempts::nothing_to_release);
  return result;
}

void DriverCalls::explain(const CallFacts& call, ze_result_t result, Attempts attempts) {
  best_effort([&] {
    const Device* device = device_of(call);
    if (device == nullptr || explain_by_peer_access(call, result, *device)) return;
    const FailedCall failed{.function = call.function,
                            .owner = {Kind::device, device},
                            .outcome = {result},
                            .size = call.size,
                            .attempts = attempts};
    if (is_out_of_memory(result)) {
      report_failure(services_.view, *device->driver, failed);
      // This call cannot be retried, but releasing idle memory may let the program's next one succeed.
      if (attempts == Attempts::one) drivers_.trim();
    } else if (result == ZE_RESULT_ERROR_DEVICE_LOST && (attempts == Attempts::one || is_lost(*device))) {
      // From a call that runs no work, Intel's driver also gives this result for other faults.
      report_lost_device(services_.view, failed, latest_submissions());
    }
  });
}

// Intel's driver answers with OUT_OF_DEVICE_MEMORY or INVALID_ARGUMENT when it cannot map a peer's memory.
bool DriverCalls::explain_by_peer_access(const CallFacts& call, ze_result_t result, const Device& device) {
  if (device.handle != call.device) return false;
  for (const Address operand : call.operands) {
    const auto block = drivers_.of(device).heap.find_live(operand);
    if (!block || !is_peer(*block, device) || !lacks_peer_access(device, *block->owner.device)) continue;
    report_no_peer_access(call.function, result, *block, device, services_.diagnostics);
    return true;
  }
  return false;
}

std::vector<std::string_view> DriverCalls::latest_submissions() const {
  std::vector<std::string_view> functions;
  const unsigned count = submission_count_.get();
  for (std::size_t step = 0; step < submissions_.size(); ++step) {
    if (const char* function = submissions_.at((count + step) % submissions_.size()).get())
      functions.emplace_back(function);
  }
  return functions;
}

}  // namespace zemem
