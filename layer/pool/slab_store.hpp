// Gets slabs from one driver and gives them back, and finds the slab around an address.
#pragma once

#include "driver/gate.hpp"
#include "pool/slab.hpp"
#include "support/ring.hpp"

namespace zemem {

class SlabStore {
 public:
  SlabStore(Gate& gate, Reporting& reporting) : gate_(gate), reporting_(reporting) {}

  // Null if the driver has none, or gave one that overlaps live memory.
  Slab* acquire(const Request& request, Pool& pool, std::size_t pool_tag);
  // False if the driver refused; the slab is then still held.
  bool release(Slab& slab, Owner owner, ze_context_handle_t context, FreePolicy policy);

  const SlabMap& map() const { return map_; }
  Slab* find(Address address) const {
    Slab* slab = map_.candidate(address);
    return slab != nullptr && slab->range().contains(address) ? slab : nullptr;
  }
  // Whether the address was in one of the latest slabs to go back to the driver.
  bool was_released(Address address);

 private:
  Slab& take_blank();
  void recycle(Slab& slab);

  SlabMap& map_ = SlabMap::make();
  Gate& gate_;
  Reporting& reporting_;
  Lock lock_{LockRank::slab_store};
  Slab* blanks_ = nullptr;
  Ring<Address, 256> released_;
};

}  // namespace zemem
