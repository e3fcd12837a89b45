// What the driver keeps for an allocation, kept here for each block: residency, callbacks, atomic access.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "check/block_finder.hpp"
#include "driver/newer_api.hpp"

namespace zemem {

// Every `block` is live. The caller has marked it as having extras, so that its free comes here.
class BlockExtras {
 public:
  BlockExtras(const DriverFacts& facts, SlabStore& slabs, Accounts& accounts, Reporting& reporting)
      : facts_(facts), slabs_(slabs), accounts_(accounts), reporting_(reporting) {}

  // `in_driver` makes the program's own call.
  ze_result_t make_resident(const BlockView& block, ze_device_handle_t device,
                            const std::function<ze_result_t()>& in_driver);
  // The driver evicts a whole slab, so it is asked only when no other block there is resident.
  ze_result_t evict(const BlockView& block, ze_device_handle_t device,
                    const std::function<ze_result_t()>& in_driver);

  void set_free_callback(const BlockView& block, const newer::FreeCallbackDesc& callback);
  void set_atomic_access(const BlockView& block, std::uint32_t flags);
  std::optional<std::uint32_t> atomic_access(const BlockView& block);

  // Just before the block is freed: runs its callback and ends its residency.
  void discharge(const BlockView& block, ze_context_handle_t context, bool may_be_in_use);

 private:
  struct Extras {
    std::vector<ze_device_handle_t> resident_on;
    std::optional<newer::FreeCallbackDesc> on_free;
    std::optional<std::uint32_t> atomic_access;
  };
  // The driver's allocation, and the root device.
  using Residence = std::pair<Address, ze_device_handle_t>;

  Residence residence_of(const BlockView& block, ze_device_handle_t device) const;
  // True if no block of the allocation is resident there any more.
  bool leave(const BlockView& block, ze_device_handle_t device);
  // Null unless `device` is another one than the block's own.
  const Device* peer_of(const BlockView& block, ze_device_handle_t device) const;
  void note_peer(const BlockView& block, const Device& peer);

  const DriverFacts& facts_;
  SlabStore& slabs_;
  Accounts& accounts_;
  Reporting& reporting_;
  // Held across the driver's residency calls, so that the counts and the driver agree.
  Lock lock_{LockRank::extras};
  std::map<Address, Extras> by_block_;
  std::map<Residence, std::uint64_t> residents_;
};

}  // namespace zemem
