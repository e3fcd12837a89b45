#include "sanitizer/guards.hpp"

#include "support/large_stack.hpp"
#include "support/no_cancellation.hpp"

namespace zemem {

const guards::Functions* Guards::find_simulator(ze_driver_handle_t driver) {
  void* functions = nullptr;
  const bool is_found = driver != nullptr && next::extension_function(driver, guards::extension_name,
                                                                      &functions) == ZE_RESULT_SUCCESS;
  return is_found ? static_cast<const guards::Functions*>(functions) : nullptr;
}

void Guards::start(const guards::Functions* simulator, void (*after_fault)()) {
  const Settings& settings = diagnostics_.settings;
  const Device* device = heap_.facts().first();
  if (device == nullptr || !settings.checks.wants_guards) return;
  simulator_ = simulator;
  after_fault_ = after_fault;
  if (simulator_ != nullptr) {
    simulator_->watch(this, {.bounds = true});
  } else if (settings.guard != GuardMode::automatic) {
    diagnostics_.log.write(
        LogLevel::warn,
        "--guard has no effect on device {}: only zemem's simulator has guards. Its blocks "
        "get red zones.",
        device->index);
  }
}

std::optional<Allocation> Guards::allocate(const Request& request, StackId stack) {
  if (!are_on() || request.is_import() || request.owner.device == nullptr || request.size == 0)
    return std::nullopt;
  const Settings& settings = diagnostics_.settings;
  // A guarded block is a driver allocation, where a pooled one would be none.
  if (request.size <= settings.pool_threshold &&
      (settings.max_allocations || simulator_->limits_allocations())) {
    if (!has_told_of_count_.exchange(true)) {
      diagnostics_.log.write(
          LogLevel::warn,
          "the number of allocations is limited, so blocks of up to {} get red zones and no "
          "guards",
          brief_size(settings.pool_threshold));
    }
    return std::nullopt;
  }
  Request guarded = request;
  guarded.guard = settings.guard == GuardMode::before ? guards::Side::before : guards::Side::after;
  const Allocation allocation = heap_.allocate(guarded, {.stack = stack});
  if (allocation.refusal != Refusal::mapping_count) return allocation;
  if (!has_told_of_mappings_.exchange(true)) {
    diagnostics_.log.write(
        LogLevel::warn,
        "the process is near its limit on mappings, so while this many blocks are live, new "
        "ones get red zones and no guards. Raise vm.max_map_count to guard them all.");
  }
  return std::nullopt;
}

void Guards::note_launch() {
  if (are_on()) simulator_->set_launch_site(static_cast<std::uint32_t>(diagnostics_.stacks.capture()));
}

void Guards::on_fault(const guards::Fault& fault) noexcept {
  const bool is_hosts = fault.actor == guards::Fault::Actor::host;
  // The layer itself has followed a bad pointer of the program's, and cannot take its locks again.
  if (is_hosts && Lock::any_held_by_this_thread()) return;
  const NoCancellation no_cancellation;
  best_effort([&] {
    const StackId host_stack =
        is_hosts ? diagnostics_.stacks.capture_at_fault(fault.instruction) : StackId::none;
    // A signal handler may be on a small stack of the program's.
    run_on_large_stack([&] {
      findings_.report(fault, host_stack);
      if (!fault.is_within_call) after_fault_();
    });
  });
}

}  // namespace zemem
