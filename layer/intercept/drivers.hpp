// The state of each driver, and which driver a handle belongs to. Two drivers can give the same address.
#pragma once

#include <array>
#include <atomic>
#include <unordered_map>

#include "check/block_finder.hpp"
#include "check/quarantine.hpp"
#include "driver/free_policies.hpp"
#include "intercept/block_extras.hpp"
#include "pool/pool_set.hpp"
#include "pool/whole_cache.hpp"

namespace zemem {

// What all drivers share.
struct Commons {
  const Settings& settings;
  Reporting& reporting;
  Accounts& accounts;
  Threads& threads;
  bool records_all;  // pooled blocks are in the ledger too
};

struct Driver {
  Driver(const Commons& commons, std::size_t position);

  // Its extension functions can be wrapped only for the first few drivers, so the others are not pooled.
  static constexpr std::size_t most_pooled = 8;

  const std::size_t index;
  DriverFacts facts;
  Gate gate;
  SlabStore slabs;
  PoolSet pools;
  WholeCache whole_cache;
  Ledger ledger;
  BlockFinder finder;
  BlockExtras extras;
  FreePolicies free_policies;
  Quarantine quarantine;
  Quarantine parked;  // until a stalled copy of the layer's own is through
  // Held from taking a block out of those two or the whole-allocation cache until it is gone, so that a
  // context is never destroyed in between; in full mode also while a block's bytes are checked.
  Lock reclaim{LockRank::reclaim};
};

class Drivers {
 public:
  explicit Drivers(const Commons& commons) : commons_(commons) {}

  Driver& of(ze_driver_handle_t handle);
  Driver& of(ze_context_handle_t context) {
    Driver* single = only();
    return single != nullptr ? *single : look_up(context);
  }
  // Null rather than discover a driver, so it does not throw.
  Driver* known(ze_context_handle_t context) {
    Driver* single = only();
    return single != nullptr ? single : remembered(context);
  }
  const Device* find(ze_device_handle_t device) const;
  Driver* only() const { return count_.load(std::memory_order_acquire) == 1 ? drivers_[0] : nullptr; }
  std::span<Driver* const> all() const { return {drivers_.data(), count_.load(std::memory_order_acquire)}; }

  void add_context(ze_context_handle_t context, Driver& driver);
  void remove_context(ze_context_handle_t context);

 private:
  Driver& of_locked(ze_driver_handle_t handle);
  Driver* remembered(ze_context_handle_t context);
  Driver& look_up(ze_context_handle_t context);
  void announce(const DriverFacts& facts) const;

  const Commons commons_;
  Lock lock_{LockRank::registry};
  std::array<Driver*, 64> drivers_{};
  std::atomic<std::size_t> count_{0};
  std::uint32_t device_count_ = 0;
  std::unordered_map<ze_context_handle_t, Driver*> by_context_;
};

}  // namespace zemem
