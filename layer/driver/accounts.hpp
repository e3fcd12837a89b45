// Bytes and counts for each device, the host and the process; and the budgets that bound them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "driver/history.hpp"
#include "driver/request.hpp"
#include "settings/settings.hpp"
#include "support/lock.hpp"
#include "support/relaxed_atomic.hpp"

namespace zemem {

// What the program asked for since the last such entry.
struct Demand {
  std::int64_t bytes = 0;
  std::int64_t highest_bytes = 0;  // the highest that `bytes` was on the way
  std::uint64_t requests = 0;
  std::uint64_t pooled_requests = 0;
};

class Accounts {
 public:
  explicit Accounts(const Settings& settings) : settings_(settings) {}

  // Before any entry that names the device.
  void open(const Device& device);

  // A reservation counts against the limits while the driver works, and ends in commit() or cancel().
  Refusal reserve(Owner owner, Bytes size);
  void commit(Owner owner, Bytes size);
  void cancel(Owner owner, Bytes size);
  void release(Owner owner, Bytes size);

  void add_demand(Owner owner, const Demand& demand);
  void add_peer_resident(const Device& device, std::int64_t bytes);

  std::optional<Bytes> budget_of(const Device& device) const;
  // For a device's index, or the host for none. live_blocks stays 0.
  snapshot::Totals totals(snapshot::DeviceIndex device);
  snapshot::Totals process_totals();
  snapshot::Memory memory(snapshot::DeviceIndex device);
  Bytes peer_resident(snapshot::DeviceIndex device);
  Bytes process_peer_resident() const { return peer_resident_.get(); }
  // Held bytes and other devices' resident ones are more than the device has, and that is not noted yet.
  bool is_newly_overcommitted(const Device& device);
  // True for the first caller.
  bool note_overcommit(const Device& device);
  // Only ever grows.
  Bytes released_so_far() const { return released_.get(); }
  Bytes held_by_process() const { return held_by_process_.get(); }

 private:
  struct Level {
    std::int64_t now = 0;  // requested bytes dip below zero when frees are entered before their allocations
    std::int64_t peak = 0;
    void add(std::int64_t change, std::int64_t highest);
  };
  struct Tally {
    Level requested;
    Level held;
    std::uint64_t requests = 0;
    std::uint64_t pooled_requests = 0;
    std::uint64_t driver_allocations = 0;
    std::uint64_t live_driver_allocations = 0;
    snapshot::Totals totals() const;
  };
  struct Account {
    Tally all;
    std::array<Tally, kind_count> kinds;
    Bytes reserved = 0;
    std::int64_t peer_resident = 0;
    bool is_overcommit_noted = false;
    History history;
  };

  Account& account(snapshot::DeviceIndex device) { return device ? *devices_[*device] : host_; }
  // Gives the owner's account.
  template <typename Change>
  Account& enter(Owner owner, Change change);
  static void sample(Account& owners);

  const Settings& settings_;
  Lock lock_{LockRank::accounts};
  Tally process_;
  Account host_;
  std::vector<std::unique_ptr<Account>> devices_;
  std::uint64_t reserved_allocations_ = 0;
  RelaxedAtomic<Bytes> held_by_process_;
  RelaxedAtomic<Bytes> released_;
  RelaxedAtomic<Bytes> smallest_total_{~Bytes{0}};
  RelaxedAtomic<Bytes> peer_resident_;
};

}  // namespace zemem
