#include "sanitizer/guards.hpp"

#include "format/kernel_name.hpp"
#include "support/large_stack.hpp"
#include "support/no_cancellation.hpp"
#include "support/text.hpp"

namespace zemem {

const guards::Functions* Guards::find_simulator(ze_driver_handle_t driver) {
  void* functions = nullptr;
  const bool is_found = driver != nullptr && next::extension_function(driver, guards::extension_name,
                                                                      &functions) == ZE_RESULT_SUCCESS;
  return is_found ? static_cast<const guards::Functions*>(functions) : nullptr;
}

void Guards::start(const guards::Functions* simulator, Reactions reactions) {
  const Settings& settings = diagnostics_.settings;
  const CheckOptions& checks = settings.checks;
  const Device* device = heap_.facts().first();
  if (device == nullptr || !(checks.wants_guards || checks.in_kernels.bounds)) return;
  simulator_ = simulator;
  reactions_ = reactions;
  must_tell_of_real_driver_ =
      simulator == nullptr && settings.kernel_checks && checks.in_kernels.bounds && device->is_gpu();
  if (simulator_ != nullptr) {
    simulator_->watch(this, {checks.in_kernels.bounds, checks.in_kernels.order, checks.in_kernels.race,
                             checks.in_kernels.init});
    if (checks.in_kernels.order) reactions.missing_waits->use_simulator(simulator_);
    if (checks.wants_guards) simulator_->close_unused_pages();
  } else if (checks.wants_guards && settings.guard != GuardMode::automatic) {
    diagnostics_.log.write(
        LogLevel::warn,
        "--guard has no effect on device {}: only zemem's simulator has guards. Its blocks "
        "get red zones.",
        device->index);
  }
}

std::optional<Allocation> Guards::allocate(const Request& request, StackId stack) {
  const Settings& settings = diagnostics_.settings;
  if (simulator_ == nullptr || !settings.checks.wants_guards || request.is_import() ||
      request.owner.device == nullptr || request.size == 0)
    return std::nullopt;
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
  // Only kernels touch device memory, and they need no guard at its end once they check themselves. Some rely
  // on more alignment than their program has asked for, since every real driver gives it.
  if (settings.checks.in_kernels.bounds && settings.guard == GuardMode::automatic &&
      request.owner.kind == Kind::device && request.has_valid_alignment())
    guarded.alignment = std::max<Bytes>(request.alignment, unit_size);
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

// A framework's pool may take most of the device and use little of it. On the simulator that is the host's
// memory.
Range Guards::fill_lazily(Range block, std::byte value) {
  constexpr Bytes smallest_lazy_block = 32 * MiB;
  const Address start = round_up(block.base, page_size);
  const Range pages{start, (block.end() & ~(page_size - 1)) - start};
  const bool is_filled =
      simulator_ != nullptr && block.size >= smallest_lazy_block && simulator_->fill_lazily(pages, value);
  return is_filled ? pages : Range{block.end(), 0};
}

void Guards::mark_unset(const Block& block) {
  if (simulator_ != nullptr && diagnostics_.settings.checks.in_kernels.init &&
      block.owner.kind == Kind::device)
    simulator_->mark_unset(block.range);
}

void Guards::note_launch() {
  if (simulator_ != nullptr) {
    simulator_->set_launch_site(static_cast<std::uint32_t>(diagnostics_.capture_submission()),
                                carved_.epoch());
  } else if (must_tell_of_real_driver_.exchange(false)) {
    constexpr std::string_view sentence = "Kernels' own accesses are checked only on zemem's own simulator";
    diagnostics_.runtimes.tell_of_blind_spot(sentence, sentence);
  }
}

std::optional<Range> Guards::find_gone_block(Address pointer) noexcept {
  const auto gone = heap_.find_gone(pointer);
  return gone && gone->range.contains(pointer) ? std::optional(gone->range) : std::nullopt;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the format is valid, and best_effort catches the rest.
void Guards::on_unchecked_kernel(std::string_view kernel, std::string_view reason) noexcept {
  constexpr std::size_t most_reasons = 3;
  best_effort([&] {
    std::unique_lock guard(lock_);
    if (told_reasons_.size() == most_reasons || !told_reasons_.emplace(reason).second) return;
    const bool is_first = told_reasons_.size() == 1;
    guard.unlock();
    const std::string sentence = fmt::format("Some kernels, such as {}, were not fully checked: {}",
                                             printable(readable_kernel_name(kernel)), printable(reason));
    diagnostics_.runtimes.tell_of_blind_spot(sentence, is_first ? std::string_view(sentence) : "");
  });
}

void Guards::end_run() noexcept {
  const NoCancellation no_cancellation;
  best_effort([&] {
    diagnostics_.log.write(LogLevel::error,
                           "the program ends here, as a kernel keeps looping after a bad access");
    diagnostics_.run_log.add_remark(
        "A process was ended early, as a kernel kept looping after a bad access.");
  });
  reactions_.end_run();
}

void Guards::on_footprint(const guards::Footprint& footprint) noexcept {
  best_effort([&] {
    reactions_.missing_waits->add_footprint(footprint);
    reactions_.after_fault();
  });
}

void Guards::on_host_touch(Address address, Address instruction, guards::Access access) noexcept {
  if (Lock::any_held_by_this_thread()) return;
  const NoCancellation no_cancellation;
  best_effort([&] {
    const StackId stack = diagnostics_.stacks.capture_at_fault(instruction);
    run_on_large_stack([&] {
      if (const auto block = heap_.find_live(address))
        reactions_.missing_waits->add_host_touch(block->range.base, {{address, 1}, access, stack});
      reactions_.after_fault();
    });
  });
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
      fault.checked ? bounds_findings_.report(fault, *fault.checked)
                    : fault_findings_.report(fault, host_stack);
      if (!fault.is_within_call) reactions_.after_fault();
    });
  });
}

}  // namespace zemem
