// The limits on what the layer takes from the drivers: the user's --budget and --max-allocations.
#pragma once

#include <map>
#include <optional>

#include "provider/statistics.hpp"
#include "settings/settings.hpp"

namespace zemem {

class Budget {
 public:
  Budget(const Settings& settings, Statistics& statistics) : settings_(settings), statistics_(statistics) {}

  // Before the driver is asked, so that threads cannot pass a limit together. Throws bad_alloc.
  Refusal charge(Owner owner, Bytes size);
  // When the driver has taken another size than was charged. False, with no change, if that is too much.
  bool recharge(Owner owner, Bytes charged, Bytes size);
  // When the driver has refused, or has taken the memory back.
  void refund(Owner owner, Bytes size);

  std::optional<Bytes> limit_of(const Device& device) const;
  // The largest single allocation on an otherwise empty device.
  Bytes usable_size(const Device& device) const;
  // The maxMemAllocSize that the program is told.
  Bytes reported_max(const Device& device) const;
  // Whether one more driver allocation of this size is within every known limit.
  bool has_room_for(Bytes size, const Device& device) const;

 private:
  bool is_unlimited() const { return !settings_.budget && !settings_.max_allocations; }

  const Settings& settings_;
  Statistics& statistics_;
  Lock lock_{LockRank::table};
  std::map<snapshot::DeviceIndex, Bytes> bytes_;
  std::uint64_t allocations_ = 0;
};

}  // namespace zemem
