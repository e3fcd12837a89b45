// Bounds the memory that the layer holds beyond what the bare driver would, and cannot give back while the
// program's blocks live. Whatever would pass the bound is done without.
#pragma once

#include <array>
#include <atomic>

#include "provider/request.hpp"

namespace zemem {

// One driver's. Each device has an allowance, and host memory has one as large as the first device's.
class OverheadAllowance {
 public:
  // Each allowance is the device's memory divided by this.
  explicit OverheadAllowance(Bytes divisor) : divisor_(divisor) {}

  // Fails unless `to_spare` bytes are left afterwards. The owner has a device.
  bool try_spend(Owner owner, Bytes bytes, Bytes to_spare = 0) {
    if (bytes == 0) return true;
    const Bytes limit = limit_for(owner) - to_spare;
    if (spent_by(owner).load(std::memory_order_relaxed) + bytes > limit) return false;
    if (spent_by(owner).fetch_add(bytes, std::memory_order_relaxed) + bytes <= limit) return true;
    refund(owner, bytes);
    return false;
  }
  void refund(Owner owner, Bytes bytes) {
    if (bytes != 0) spent_by(owner).fetch_sub(bytes, std::memory_order_relaxed);
  }
  Bytes limit_for(Owner owner) const { return owner.device->root->total / divisor_; }

 private:
  std::atomic<Bytes>& spent_by(Owner owner) { return spent_[owner.memory_slot()]; }

  const Bytes divisor_;
  std::array<std::atomic<Bytes>, Owner::memory_slots> spent_{};
};

}  // namespace zemem
