#include "simulator/faults/running_kernel.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "simulator/state.hpp"

namespace zemem::sim {
namespace {

std::uint64_t launch_count = 0;  // under the simulator's lock

// SYCL passes some pointers inside a struct.
std::vector<Address> words_of(const Launch& launch) {
  std::vector<Address> words;
  for (const Argument& argument : launch.arguments) {
    for (std::size_t at = 0; at + sizeof(Address) <= argument.bytes.size(); at += sizeof(Address))
      std::memcpy(&words.emplace_back(), &argument.bytes[at], sizeof(Address));
  }
  return words;
}

Bytes distance(Address address, Range range) {
  return address < range.base ? range.base - address : address - std::min(address, range.end());
}

// Sets the address that says most about a bug: the closest one to an allocation, and best to one that the
// kernel was given.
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
    : code(launch.code), number(++launch_count), launch_site(launch.site), argument_words(words_of(launch)) {}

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

void RunningKernel::report_new_sites(guards::Observer& observer) {
  const std::lock_guard reporting(report_lock);
  std::vector<std::pair<CodePath, Site>> fresh;
  {
    const std::lock_guard hold(lock);
    for (auto& [path, site] : sites) {
      if (!std::exchange(site.is_reported, true)) fresh.emplace_back(path, site);
    }
  }
  std::vector<std::pair<guards::Fault, std::vector<guards::KernelFrame>>> reports;
  for (const auto& [path, site] : fresh) {
    auto& [report, frames] = reports.emplace_back(fault(), std::vector<guards::KernelFrame>());
    report.access = site.access;
    report.frames = frames;
    choose_address(report, site.addresses, argument_words);
  }
  // An unrolled loop has several instructions for one line, and the layer shows the first that it hears of.
  std::ranges::stable_sort(reports, {}, [](const auto& report) { return report.first.address; });
  for (const auto& [report, frames] : reports) observer.on_fault(report);
}

}  // namespace zemem::sim
