// Bytes and counts for each device, for the host and for the whole process, and their course over time.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "provider/history.hpp"
#include "provider/request.hpp"
#include "support/lock.hpp"
#include "support/relaxed_atomic.hpp"

namespace zemem {

// How the program's requests changed since they were last entered. Threads collect this and enter it in
// batches.
struct Demand {
  std::int64_t bytes = 0;
  std::int64_t highest_bytes = 0;  // the highest that `bytes` was on the way
  std::uint64_t requests = 0;
  std::uint64_t pooled_requests = 0;
};

class Statistics {
 public:
  // Must be called before anything is counted for the device.
  void open(const Device& device);

  // One allocation was taken from the driver, or given back.
  void add_segment(Owner owner, Bytes size);
  void remove_segment(Owner owner, Bytes size);
  void add_demand(Owner owner, const Demand& demand);
  void add_peer_resident(const Device& device, std::int64_t bytes);

  // For a device's index, or the host for none. live_blocks stays 0.
  snapshot::Totals totals(snapshot::DeviceIndex device);
  snapshot::Totals process_totals();
  snapshot::Memory memory(snapshot::DeviceIndex device);
  Bytes peer_resident(snapshot::DeviceIndex device);
  Bytes process_peer_resident() const { return peer_resident_.get(); }
  // Held bytes and other devices' resident ones are more than the device has, and that is not noted yet.
  bool is_newly_overcommitted(const Device& device);
  // Records that the overcommit has been reported. Only the first call for a device returns true.
  bool note_overcommit(const Device& device);
  // All bytes ever given back to a driver. A change shows that a failed allocation is worth another try.
  Bytes released_so_far() const { return released_.get(); }
  Bytes held_by_process() const { return held_by_process_.get(); }

  struct Level {
    std::int64_t now = 0;  // requested bytes dip below zero when frees are entered before their allocations
    std::int64_t peak = 0;
    void add(std::int64_t change, std::int64_t highest);
  };
  // The requested bytes of all devices together, with their peak since the previous call.
  Level take_device_level();

 private:
  struct Tally {
    Level requested;
    Level held;
    std::uint64_t requests = 0;
    std::uint64_t pooled_requests = 0;
    std::uint64_t driver_allocations = 0;
    std::uint64_t live_driver_allocations = 0;
    snapshot::Totals totals() const;
  };
  // Of one device, or of the host.
  struct Account {
    Tally all;
    std::array<Tally, all_kinds_count> kinds;
    std::int64_t peer_resident = 0;
    bool is_overcommit_noted = false;
    History history;
  };

  Account& account(snapshot::DeviceIndex device) { return device ? *devices_[*device] : host_; }
  // Applies the change to each tally that the owner's memory counts in, and gives the owner's account.
  template <typename Change>
  Account& enter(Owner owner, Change change);
  static void sample(Account& owners);

  Lock lock_{LockRank::statistics};
  Tally process_;
  Level on_devices_;
  Account host_;
  std::vector<std::unique_ptr<Account>> devices_;
  RelaxedAtomic<Bytes> held_by_process_;
  RelaxedAtomic<Bytes> released_;
  RelaxedAtomic<Bytes> smallest_total_{~Bytes{0}};
  RelaxedAtomic<Bytes> peer_resident_;
};

}  // namespace zemem
