// What the layer knows about the program's lists, queues, kernels and images, by handle.
#pragma once

#include <level_zero/ze_api.h>

#include <unordered_map>

#include "support/lock.hpp"

namespace zemem {

// A record stays in place until its handle is destroyed, and the API forbids using a handle meanwhile.
template <typename Handle, typename Record>
class HandleTable {
 public:
  void add(Handle handle, Record record) {
    const LockGuard guard(lock_);
    records_.insert_or_assign(handle, std::move(record));
  }

  Record* find(Handle handle) {
    const LockGuard guard(lock_);
    const auto found = records_.find(handle);
    return found == records_.end() ? nullptr : &found->second;
  }

  // Forgets the handle first, since the driver may give it to another thread at once. `destroy_in_driver`
  // gets the record, or null.
  template <typename Destroy>
  ze_result_t destroy(Handle handle, Destroy destroy_in_driver) {
    std::unique_lock guard(lock_);
    auto entry = records_.extract(handle);
    guard.unlock();
    const ze_result_t result = destroy_in_driver(entry ? &entry.mapped() : nullptr);
    if (result != ZE_RESULT_SUCCESS && entry) {
      guard.lock();
      records_.insert(std::move(entry));
    }
    return result;
  }

 private:
  Lock lock_{LockRank::table};
  std::unordered_map<Handle, Record> records_;
};

}  // namespace zemem
