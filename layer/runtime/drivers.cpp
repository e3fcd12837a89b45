#include "runtime/drivers.hpp"

#include "runtime/call_boundary.hpp"
#include "runtime/process_life.hpp"
#include "sanitizer/call_errors.hpp"
#include "sanitizer/leaks.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

// For a driver whose zeContextDestroy frees the live blocks itself. They are not leaks, and the driver can
// reuse their addresses at once.
void free_live_blocks(Driver& driver, ze_context_handle_t context) {
  std::vector<Address> live;
  driver.heap.for_each(context, [&](const Block& block) {
    const bool has_pointer = block.owner.kind != Kind::physical && block.owner.kind != Kind::image;
    if (block.state == BlockState::live && has_pointer) live.push_back(block.range.base);
  });
  for (const Address address : live) driver.allocations.free({"zeContextDestroy", context, address});
}

}  // namespace

Driver::Driver(const Services& services, std::size_t position)
    : index(position),
      provider(facts, services.settings, services.statistics, services.budget),
      heap(provider, services.heap_environment,
           position < most_pooled ? services.heap_options : HeapOptions{}),
      sanitizer(services.checks.gives_every_block_a_stack
                    ? std::make_unique<SanitizingAllocator>(heap, provider, services.work, carved,
                                                            services.diagnostics)
                    : nullptr),
      allocator(sanitizer ? static_cast<Allocator&>(*sanitizer) : heap),
      allocations(services, provider, heap, carved, allocator),
      block_calls(services, provider, heap, allocations),
      handle_memory(services, heap, allocations) {}

void Drivers::announce(const DriverFacts& facts) const {
  Log& log = services_.diagnostics.log;
  for (const Device& device : facts.devices) {
    if (device.root != &device) continue;
    const auto budget = services_.budget.limit_of(device);
    log.write(LogLevel::info, "device {}: {}, {}, maxMemAllocSize {}, {} of memory{}", device.index,
              printable(device.name),
              !device.is_gpu()    ? "not a GPU, so not pooled"
              : device.integrated ? "integrated"
                                  : "discrete",
              exact_size(device.max_alloc), brief_size(device.total),
              budget ? ", budget " + brief_size(*budget) : "");
  }
  if (services_.settings.relaxed && !facts.has_relaxed_limits && facts.first() != nullptr) {
    log.write(LogLevel::warn, "--relaxed has no effect on {}: its driver lacks {}",
              printable(facts.first()->name), ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME);
  }
}

Driver& Drivers::of(ze_driver_handle_t handle) {
  const LockGuard guard(discovery_lock_);
  for (Driver* driver : all()) {
    if (driver->facts.handle == handle) return *driver;
  }
  // If discovery throws, the Driver is kept for the next try, because another thread's fork may be taking its
  // locks.
  Driver*& driver = drivers_.at(count_);
  if (driver == nullptr) driver = new Driver(services_, count_);
  const guards::Functions* simulator = Guards::find_simulator(handle);
  driver->facts.counts_bytes = simulator != nullptr;
  const std::uint32_t device_count = driver->facts.discover(handle, device_count_);
  for (const Device& device : driver->facts.devices) services_.statistics.open(device);
  if (simulator != nullptr) driver->provider.use_layouts(simulator->set_layout);
  if (driver->sanitizer)
    driver->sanitizer->start_guards(simulator, {end_call, end_run_now, &services_.missing_waits});
  device_count_ = device_count;
  ++count_;
  announce(driver->facts);
  return *driver;
}

Driver* Drivers::remembered(ze_context_handle_t context) {
  const LockGuard guard(contexts_lock_);
  const auto found = by_context_.find(context);
  return found == by_context_.end() ? nullptr : found->second;
}

// The layer never sees a default context being created. If no driver claims the context either, its memory is
// checked but not pooled.
Driver& Drivers::discover(ze_context_handle_t context) {
  const auto handles = query_all<ze_driver_handle_t>([](auto... out) { return next::get_drivers(out...); });
  const auto owner = std::ranges::find_if(
      handles, [&](auto* handle) { return handles.size() == 1 || next::default_context(handle) == context; });
  Driver& driver = of(owner == handles.end() ? nullptr : *owner);
  add_context(context, driver);
  return driver;
}

const Device* Drivers::find(ze_device_handle_t device) const {
  for (const Driver* driver : all()) {
    if (const Device* found = driver->facts.find(device)) return found;
  }
  return nullptr;
}

ze_result_t Drivers::create_context(ze_driver_handle_t driver, ze_context_handle_t* context,
                                    DriverCall create) {
  const ze_result_t result = create();
  if (result != ZE_RESULT_SUCCESS) return result;
  const LockGuard guard(context_life_lock_);
  if (best_effort([&] { add_context(*context, of(driver)); })) return result;
  next::destroy_context(*context);
  return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

void Drivers::add_context(ze_context_handle_t context, Driver& driver) {
  services_.diagnostics.runtimes.on_new_context();
  const LockGuard guard(contexts_lock_);
  by_context_[context] = &driver;
  if (by_context_.size() > 1 && services_.checks.finds_mistakes) has_had_several_contexts_.set(true);
}

ze_result_t Drivers::destroy_context(ze_context_handle_t context) {
  Driver& driver = of(context);
  if (driver.facts.frees_memory_with_context()) free_live_blocks(driver, context);
  const LockGuard guard(context_life_lock_);
  Leaks leaks;
  if (services_.checks.finds_mistakes)
    best_effort([&] { leaks.add(driver.heap, context, services_.diagnostics.runtimes); });
  const ze_result_t result =
      driver.allocator.destroy_context(context, [&] { return next::destroy_context(context); });
  if (result != ZE_RESULT_SUCCESS) return result;
  best_effort([&] { leaks.report("at zeContextDestroy", services_.diagnostics); });
  driver.handle_memory.virtual_ranges().forget_context(context);
  const LockGuard forgetting(contexts_lock_);
  by_context_.erase(context);
  return result;
}

void Drivers::check_sycl_free(Address address) {
  if (!services_.checks.finds_mistakes) return;
  std::optional<Block> freed;
  for (Driver* driver : all()) {
    const std::optional<Block> block = driver->heap.find(address);
    // The free of a live block reaches the layer, unless it is in a slab of SYCL's own pool.
    if (block && block->holds(address)) return;
    if (!freed) freed = driver->allocations.recall(address, block);
  }
  report_bad_free("sycl::free", address, freed, services_.diagnostics);
}

bool Drivers::trim(Trim extent) {
  bool has_room = false;
  for (Driver* driver : all()) {
    driver->allocator.trim(nullptr);
    if (extent == Trim::held_too) driver->heap.give_up_held();
    if (extent == Trim::deferred_too) has_room |= driver->heap.wait_for_deferred();
  }
  return (extent == Trim::held_too && services_.work.destroy_idle_markers()) || has_room;
}

}  // namespace zemem
