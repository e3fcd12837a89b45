#include "provider/statistics.hpp"

#include <algorithm>
#include <utility>

#include "support/clock.hpp"

namespace zemem {
namespace {
Bytes at_least_zero(std::int64_t bytes) { return std::max<std::int64_t>(bytes, 0); }
}  // namespace

void Statistics::Level::add(std::int64_t change, std::int64_t highest) {
  peak = std::max(peak, now + highest);
  now += change;
}

snapshot::Totals Statistics::Tally::totals() const {
  const snapshot::Usage usage{at_least_zero(std::min(requested.now, held.now)), at_least_zero(held.now),
                              at_least_zero(std::min(requested.peak, held.peak)), at_least_zero(held.peak)};
  return {usage,
          usage.held - usage.requested,
          requests,
          pooled_requests,
          0,
          driver_allocations,
          live_driver_allocations};
}

template <typename Change>
Statistics::Account& Statistics::enter(Owner owner, Change change) {
  Account& owners = account(owner.device_index());
  change(process_);
  change(owners.all);
  change(owners.kinds.at(index_of(owner.kind)));
  held_by_process_.set(process_.held.now);
  return owners;
}

void Statistics::open(const Device& device) {
  const LockGuard guard(lock_);
  while (device.index >= devices_.size()) devices_.push_back(std::make_unique<Account>());
  smallest_total_.set(std::min(smallest_total_.get(), device.root->total));
}

void Statistics::add_segment(Owner owner, Bytes size) {
  const LockGuard guard(lock_);
  enter(owner, [&](Tally& tally) {
    tally.held.add(static_cast<std::int64_t>(size), static_cast<std::int64_t>(size));
    ++tally.driver_allocations;
    ++tally.live_driver_allocations;
  });
}

void Statistics::remove_segment(Owner owner, Bytes size) {
  const LockGuard guard(lock_);
  Account& owners = enter(owner, [&](Tally& tally) {
    tally.held.add(-static_cast<std::int64_t>(size), 0);
    --tally.live_driver_allocations;
  });
  released_.set(released_.get() + size);
  sample(owners);
}

void Statistics::add_demand(Owner owner, const Demand& demand) {
  const LockGuard guard(lock_);
  Account& owners = enter(owner, [&](Tally& tally) {
    tally.requested.add(demand.bytes, demand.highest_bytes);
    tally.requests += demand.requests;
    tally.pooled_requests += demand.pooled_requests;
  });
  if (&owners != &host_) on_devices_.add(demand.bytes, demand.highest_bytes);
  sample(owners);
}

Statistics::Level Statistics::take_device_level() {
  const LockGuard guard(lock_);
  return std::exchange(on_devices_, {on_devices_.now, on_devices_.now});
}

// add_segment() takes no sample, as the demand that made the segment necessary follows at once.
void Statistics::sample(Account& owners) {
  const Bytes held = at_least_zero(owners.all.held.now);
  const Bytes requested = std::min(at_least_zero(owners.all.requested.now), held);
  if (!owners.history.is_visible_change(held, requested)) return;
  owners.history.add(
      {seconds_since_start(owners.history.has_thinned() ? Precision::milliseconds : Precision::exact), held,
       requested});
}

void Statistics::add_peer_resident(const Device& device, std::int64_t bytes) {
  const LockGuard guard(lock_);
  account(device.index).peer_resident += bytes;
  peer_resident_.set(peer_resident_.get() + bytes);
}

snapshot::Totals Statistics::totals(snapshot::DeviceIndex device) {
  const LockGuard guard(lock_);
  return account(device).all.totals();
}

snapshot::Totals Statistics::process_totals() {
  const LockGuard guard(lock_);
  return process_.totals();
}

snapshot::Memory Statistics::memory(snapshot::DeviceIndex device) {
  const LockGuard guard(lock_);
  const Account& owners = account(device);
  snapshot::Memory memory{owners.all.totals().usage, {}, owners.history.samples()};
  for (const Kind kind : {Kind::device, Kind::shared, Kind::host}) {
    if ((kind == Kind::host) == device.has_value()) continue;
    memory.kinds[std::string(name_of(kind))] = owners.kinds.at(index_of(kind)).totals().usage;
  }
  for (const Kind kind : {Kind::physical, Kind::image}) {
    if (const Tally& tally = owners.kinds.at(index_of(kind)); tally.driver_allocations != 0)
      memory.kinds[std::string(name_of(kind))] = tally.totals().usage;
  }
  return memory;
}

Bytes Statistics::peer_resident(snapshot::DeviceIndex device) {
  const LockGuard guard(lock_);
  return account(device).peer_resident;
}

bool Statistics::note_overcommit(const Device& device) {
  const LockGuard guard(lock_);
  return !std::exchange(account(device.index).is_overcommit_noted, true);
}

bool Statistics::is_newly_overcommitted(const Device& device) {
  if (held_by_process() + process_peer_resident() <= smallest_total_.get()) return false;
  const LockGuard guard(lock_);
  const Account& owners = account(device.index);
  return !owners.is_overcommit_noted &&
         at_least_zero(owners.all.held.now + owners.peer_resident) > device.root->total;
}

}  // namespace zemem
