// What a device allows under the settings, as opposed to what its driver reports.
#pragma once

#include <algorithm>

#include "driver/accounts.hpp"

namespace zemem {

// The largest single allocation on an otherwise empty device.
inline Bytes usable_size(const Device& device, const Settings& settings, const Accounts& accounts) {
  const bool relaxed = settings.relaxed && device.driver->has_relaxed_limits;
  const Bytes one_allocation = relaxed ? std::max(device.total, device.max_alloc) : device.max_alloc;
  const Bytes memory = device.total != 0 ? device.total : one_allocation;
  return std::min({one_allocation, memory, accounts.budget_of(device).value_or(memory)});
}

inline Bytes reported_max(const Device& device, const Settings& settings, const Accounts& accounts) {
  if (settings.reported_max.source == ReportedMax::Source::driver) return device.max_alloc;
  return settings.reported_max.source == ReportedMax::Source::fixed ? settings.reported_max.size
                                                                    : usable_size(device, settings, accounts);
}

// Beside all that is held now.
inline bool fits_now(Bytes size, const Device& device, const Settings& settings, Accounts& accounts) {
  if (size == 0 || size > usable_size(device, settings, accounts)) return false;
  const Bytes held = accounts.totals(device.index).usage.held + size;
  return held <= accounts.budget_of(device).value_or(held) &&
         (device.root->total == 0 || held + accounts.peer_resident(device.index) <= device.root->total) &&
         accounts.process_totals().live_driver_allocations < settings.max_allocations.value_or(UINT64_MAX);
}

}  // namespace zemem
