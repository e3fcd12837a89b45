// The layer's state for each driver, the mapping from handles to drivers, and the creation and destruction of
// contexts.
#pragma once

#include <array>
#include <atomic>
#include <unordered_map>

#include "runtime/block_calls.hpp"
#include "runtime/handle_memory.hpp"
#include "sanitizer/sanitizing_allocator.hpp"

namespace zemem {

struct Driver {
  Driver(const Services& services, std::size_t position);

  // Extension functions can be wrapped for only this many drivers, so further drivers are not pooled.
  static constexpr std::size_t most_pooled = 8;

  // Null unless every use of a block is followed.
  CheckedBlocks* followed_blocks() const { return sanitizer ? sanitizer->followed_blocks() : nullptr; }

  const std::size_t index;
  DriverFacts facts;
  Provider provider;
  Heap heap;
  CarvedBlocks carved{heap};
  const std::unique_ptr<SanitizingAllocator> sanitizer;  // if the settings need one
  Allocator& allocator;                                  // the sanitizer if there is one, or else the heap
  Allocations allocations;
  BlockCalls block_calls;
  HandleMemory handle_memory;
};

class Drivers {
 public:
  explicit Drivers(const Services& services) : services_(services) {}

  Driver& of(ze_driver_handle_t handle);
  Driver& of(const Device& device) { return of(device.driver->handle); }
  Driver& of(ze_context_handle_t context) {
    Driver* driver = known(context);
    return driver != nullptr ? *driver : discover(context);
  }
  // Returns null for an unknown context. It never discovers a driver, and so does not throw.
  Driver* known(ze_context_handle_t context) {
    Driver* single = only();
    return single != nullptr ? single : remembered(context);
  }
  bool has_context(ze_context_handle_t context) { return remembered(context) != nullptr; }
  const Device* find(ze_device_handle_t device) const;
  Driver* only() const { return count_.load(std::memory_order_acquire) == 1 ? drivers_[0] : nullptr; }
  std::span<Driver* const> all() const { return {drivers_.data(), count_.load(std::memory_order_acquire)}; }

  // Until two contexts have lived at once, no block can be in the wrong one.
  bool has_had_several_contexts() const { return has_had_several_contexts_.get(); }

  // `create` sets *context. If the layer cannot record the new context, the program does not get it.
  ze_result_t create_context(ze_driver_handle_t driver, ze_context_handle_t* context, DriverCall create);
  void add_context(ze_context_handle_t context, Driver& driver);
  // Also reports the context's leaks.
  ze_result_t destroy_context(ze_context_handle_t context);

  // Called before sycl::free, because SYCL refuses an unknown pointer without calling Level Zero.
  void check_sycl_free(Address address);

  // Trims every driver's heap. Returns true if some driver may now have more room than the statistics show.
  // The caller must hold no lock.
  bool trim(Trim extent = Trim::idle);

 private:
  Driver* remembered(ze_context_handle_t context);
  Driver& discover(ze_context_handle_t context);
  void announce(const DriverFacts& facts) const;

  const Services& services_;
  Lock discovery_lock_{LockRank::drivers};
  std::array<Driver*, 64> drivers_{};
  std::atomic<std::size_t> count_{0};
  RelaxedAtomic<bool> has_had_several_contexts_;
  std::uint32_t device_count_ = 0;

  // Held while a context is destroyed. The driver may give its handle to another thread at once, which must
  // not use it before the layer has finished with the old context.
  Lock context_life_lock_{LockRank::context_life};
  Lock contexts_lock_{LockRank::table};
  std::unordered_map<ze_context_handle_t, Driver*> by_context_;
};

}  // namespace zemem
