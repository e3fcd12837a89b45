#include "intercept/drivers.hpp"

#include "support/text.hpp"

namespace zemem {

Driver::Driver(const Commons& commons, std::size_t position)
    : index(position),
      gate(commons.accounts, commons.reporting),
      slabs(gate, commons.reporting),
      pools(slabs, commons.threads),
      finder(slabs, ledger, commons.records_all),
      extras(facts, slabs, commons.accounts, commons.reporting),
      free_policies(facts, gate) {}

void Drivers::announce(const DriverFacts& facts) const {
  Log& log = commons_.reporting.log;
  for (const Device& device : facts.devices) {
    if (device.root != &device) continue;
    const auto budget = commons_.accounts.budget_of(device);
    log.write(LogLevel::info, "device {}: {}, {}, maxMemAllocSize {}, {} of memory{}", device.index,
              printable(device.name), device.integrated ? "integrated" : "discrete",
              exact_size(device.max_alloc), brief_size(device.total),
              budget ? ", budget " + brief_size(*budget) : "");
  }
  if (commons_.settings.relaxed && !facts.has_relaxed_limits && facts.first() != nullptr) {
    log.write(LogLevel::warn, "--relaxed has no effect on {}: its driver lacks {}",
              printable(facts.first()->name), ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME);
  }
}

Driver& Drivers::of_locked(ze_driver_handle_t handle) {
  for (Driver* driver : all()) {
    if (driver->facts.handle == handle) return *driver;
  }
  // Kept if discovery throws, because its locks are known for ever.
  Driver*& driver = drivers_.at(count_);
  if (driver == nullptr) driver = new Driver(commons_, count_);
  const std::uint32_t device_count = driver->facts.discover(handle, device_count_);
  for (const Device& device : driver->facts.devices) commons_.accounts.open(device);
  device_count_ = device_count;
  ++count_;
  announce(driver->facts);
  return *driver;
}

Driver& Drivers::of(ze_driver_handle_t handle) {
  const LockGuard guard(lock_);
  return of_locked(handle);
}

Driver* Drivers::remembered(ze_context_handle_t context) {
  const LockGuard guard(lock_);
  const auto found = by_context_.find(context);
  return found == by_context_.end() ? nullptr : found->second;
}

Driver& Drivers::look_up(ze_context_handle_t context) {
  const LockGuard guard(lock_);
  if (const auto found = by_context_.find(context); found != by_context_.end()) return *found->second;
  // A default context is never created. Failing that, the memory is checked but not pooled.
  const auto handles = query_all<ze_driver_handle_t>([](auto... out) { return next::get_drivers(out...); });
  const auto owner = std::ranges::find_if(
      handles, [&](auto* handle) { return handles.size() == 1 || next::default_context(handle) == context; });
  Driver& driver = of_locked(owner == handles.end() ? nullptr : *owner);
  by_context_[context] = &driver;
  return driver;
}

const Device* Drivers::find(ze_device_handle_t device) const {
  for (const Driver* driver : all()) {
    if (const Device* found = driver->facts.find(device)) return found;
  }
  return nullptr;
}

void Drivers::add_context(ze_context_handle_t context, Driver& driver) {
  const LockGuard guard(lock_);
  by_context_[context] = &driver;
}

void Drivers::remove_context(ze_context_handle_t context) {
  const LockGuard guard(lock_);
  by_context_.erase(context);
}

}  // namespace zemem
