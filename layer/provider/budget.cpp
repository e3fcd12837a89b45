#include "provider/budget.hpp"

#include <algorithm>

namespace zemem {

Refusal Budget::charge(Owner owner, Bytes size) {
  if (is_unlimited()) return Refusal::none;
  const LockGuard guard(lock_);
  Bytes& charged = bytes_[owner.device_index()];
  const auto limit = owner.device_index() ? limit_of(*owner.device) : std::nullopt;
  if (limit && size > *limit - charged) return Refusal::budget;
  if (allocations_ == settings_.max_allocations) return Refusal::allocation_count;
  charged += size;
  ++allocations_;
  return Refusal::none;
}

bool Budget::recharge(Owner owner, Bytes charged, Bytes size) {
  if (is_unlimited()) return true;
  const LockGuard guard(lock_);
  Bytes& all = bytes_.at(owner.device_index());
  const auto limit = owner.device_index() ? limit_of(*owner.device) : std::nullopt;
  if (limit && size > *limit - (all - charged)) return false;
  all += size - charged;
  return true;
}

void Budget::refund(Owner owner, Bytes size) {
  if (is_unlimited()) return;
  const LockGuard guard(lock_);
  bytes_.at(owner.device_index()) -= size;
  --allocations_;
}

std::optional<Bytes> Budget::limit_of(const Device& device) const {
  return settings_.budget ? std::optional(settings_.budget->of(device.root->total)) : std::nullopt;
}

Bytes Budget::usable_size(const Device& device) const {
  const bool relaxed = settings_.relaxed && device.driver->has_relaxed_limits;
  const Bytes one_allocation = relaxed ? std::max(device.total, device.max_alloc) : device.max_alloc;
  return std::min({one_allocation, device.total, limit_of(device).value_or(device.total)});
}

Bytes Budget::reported_max(const Device& device) const {
  const ReportedMax& chosen = settings_.reported_max;
  if (chosen.source == ReportedMax::Source::driver) return device.max_alloc;
  return chosen.source == ReportedMax::Source::fixed ? chosen.size : usable_size(device);
}

bool Budget::has_room_for(Bytes size, const Device& device) const {
  if (size == 0 || size > usable_size(device)) return false;
  const Bytes held = statistics_.totals(device.index).usage.held + size;
  return held <= limit_of(device).value_or(held) &&
         held + statistics_.peer_resident(device.index) <= device.root->total &&
         statistics_.process_totals().live_driver_allocations <
             settings_.max_allocations.value_or(UINT64_MAX);
}

}  // namespace zemem
