#include "simulator/faults/running_kernel.hpp"

#include <algorithm>
#include <utility>

#include "simulator/state.hpp"

namespace zemem::sim {
namespace {

std::uint64_t launch_count = 0;  // under the simulator's lock

Bytes distance(Address address, Range range) {
  return address < range.base ? range.base - address : address - std::min(address, range.end());
}

// Picks the faulting address that says most about the bug: the one closest to an allocation, preferring the
// allocations that the kernel's arguments point into.
void choose_address(guards::Fault& fault, std::span<const Address> addresses,
                    std::span<const Address> arguments) {
  if (addresses.empty()) return;
  const std::lock_guard hold(state().lock);
  Heap& heap = state().heap;
  std::vector<const Allocation*> given;
  for (const Address word : arguments) {
    if (const Allocation* allocation = heap.around(word)) given.push_back(allocation);
  }
  const Address chosen = std::ranges::min(addresses, {}, [&](Address address) {
    const Allocation* allocation = heap.around(address);
    return std::tuple(std::ranges::count(given, allocation) == 0,
                      allocation != nullptr ? distance(address, allocation->range()) : UINT64_MAX, address);
  });
  fault.address = chosen;
  if (given.empty() || !heap.protection().is_in_arena(chosen)) return;
  fault.nearest_argument = std::ranges::min(given, {}, [&](const Allocation* one) {
                             return distance(chosen, one->range());
                           })->base;
}

}  // namespace

RunningKernel::RunningKernel(const Launch& launch)
    : code(launch.code),
      number(++launch_count),
      launch_site(launch.site),
      epoch(launch.epoch),
      argument_words(launch.argument_words()) {}

guards::Fault RunningKernel::fault() const {
  return {.actor = guards::Fault::Actor::kernel,
          .kernel = code->signature.name,
          .launch = number,
          .launch_site = launch_site};
}

Bytes RunningKernel::distance_to_arguments(Address address) const {
  Bytes least = UINT64_MAX;
  for (const Address word : argument_words) least = std::min(least, distance(address, {word, 0}));
  return least;
}

void RunningKernel::report_new_faults(guards::Observer& observer) {
  const std::lock_guard reporting(report_lock);
  std::map<guards::Access, Faults> fresh;
  {
    const std::lock_guard hold(lock);
    for (auto& [access, own] : faults) {
      if (!std::exchange(own.is_reported, true)) fresh.emplace(access, own);
    }
  }
  for (const auto& [access, own] : fresh) {
    guards::Fault report = fault();
    report.access = access;
    choose_address(report, own.addresses, argument_words);
    observer.on_fault(report);
  }
}

}  // namespace zemem::sim
