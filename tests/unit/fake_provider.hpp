// A Provider with no driver behind it, and all else that a Heap needs.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <map>

#include "heap/heap.hpp"
#include "sanitizer/check_options.hpp"

namespace zemem {

// Its memory is the host's and costs nothing until it is touched. Like Intel's driver it counts whole pages.
class FakeProvider : public Provider {
 public:
  struct Free {
    Address address;
    FreePolicy policy;
  };

  using Provider::Provider;
  ~FakeProvider() override {
    for (const auto& [base, size] : live) munmap(pointer_to(base), size);
  }

  Bytes capacity = 64 * GiB;
  Bytes used = 0;
  std::map<Address, Bytes> live;
  std::vector<Free> frees;
  std::uint64_t allocations = 0;
  ze_result_t result_of_frees = ZE_RESULT_SUCCESS;
  // The address that the next allocation returns, though the fake does not own it.
  std::optional<Address> next_address;

 private:
  ze_result_t allocate_in_driver(const Request& request, Address& address) override {
    EXPECT_TRUE(Lock::allows_slow_call());
    if (next_address) {
      address = *std::exchange(next_address, std::nullopt);
      return ZE_RESULT_SUCCESS;
    }
    const Bytes size = round_up(request.size, driver_page_size);
    if (size > capacity - used) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    // One page more, to align in.
    const Address mapped = address_of(mmap(nullptr, size + driver_page_size, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    address = round_up(mapped, driver_page_size);
    munmap(pointer_to(mapped), address - mapped);
    munmap(pointer_to(address + size), mapped + driver_page_size - address);
    used += live[address] = size;
    ++allocations;
    return ZE_RESULT_SUCCESS;
  }

  ze_result_t free_in_driver(ze_context_handle_t /*context*/, Address address, FreePolicy policy) override {
    EXPECT_TRUE(Lock::allows_slow_call());
    if (result_of_frees != ZE_RESULT_SUCCESS) return result_of_frees;
    frees.push_back({address, policy});
    if (const auto freed = live.extract(address)) {
      munmap(pointer_to(address), freed.mapped());
      used -= freed.mapped();
    }
    return ZE_RESULT_SUCCESS;
  }
};

template <typename Handle>
Handle fake_handle(Address number) {
  return static_cast<Handle>(pointer_to(number * 64));
}

inline constexpr HeapOptions usual_heap_options{.pool_threshold = 64 * KiB,
                                                .largest_cached = LargeCache::largest_entry,
                                                .cache_limit = {.size = 32 * MiB}};

// One discrete device with a heap, and a queue whose work ends when the test says so.
class FakeWorld : HeapObserver {
 public:
  explicit FakeWorld(CheckMode check = CheckMode::basic, const HeapOptions& options = usual_heap_options,
                     Bytes total = 16 * GiB)
      : settings(quiet_settings(check)), heap(provider, environment, options) {
    Device& device = facts.devices.emplace_back();
    device = {.handle = fake_handle<ze_device_handle_t>(1),
              .driver = &facts,
              .root = &device,
              .takes_whole_pages = true,
              .max_alloc = 4 * GiB,
              .total = total};
    facts.reported_free_policies = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE |
                                   ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE;
    provider.capacity = total;
    statistics.open(device);
    next::synchronize_queue.set([](ze_command_queue_handle_t, std::uint64_t timeout) {
      return timeout == 0 ? ZE_RESULT_NOT_READY : ZE_RESULT_SUCCESS;
    });
  }

  Request request(Bytes size, Kind kind = Kind::device, Bytes alignment = 0) const {
    static constexpr ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    static constexpr ze_host_mem_alloc_desc_t on_host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    return {{kind, facts.first()},
            context,
            kind == Kind::host ? nullptr : facts.first()->handle,
            kind == Kind::host ? nullptr : &on_device,
            kind == Kind::device ? nullptr : &on_host,
            size,
            alignment};
  }

  Block allocate(Bytes size, Kind kind = Kind::device) {
    const Allocation allocation = allocator->allocate(request(size, kind));
    EXPECT_TRUE(allocation.ok()) << size;
    return allocation.block;
  }

  std::optional<ze_result_t> free(const Block& block, FreePolicy policy = FreePolicy::plain) {
    return allocator->deallocate(block, {"zeMemFree", block.context, block.range.base, policy});
  }

  // A kernel, which may use any block.
  void start_work() {
    if (!queue_) queue_ = work.add({.context = context, .queue = fake_handle<ze_command_queue_handle_t>(1)});
    const std::array<RecordingRef, 1> lists{
        std::make_shared<Recording>(Recording{.commands = {{"kernel", {}, {.reach = Reach::kernel}}}})};
    work.execute(*queue_, lists, nullptr, [](ze_fence_handle_t /*fence*/) { return ZE_RESULT_SUCCESS; });
  }
  void end_work() {
    work.synchronize(*queue_, [] { return ZE_RESULT_SUCCESS; });
  }

  snapshot::Totals totals() {
    threads.publish_all();
    return statistics.process_totals();
  }
  std::vector<FindingId> findings() {
    std::vector<FindingId> ids;
    for (const Finding& finding : diagnostics.findings.all()) ids.push_back(finding.origin.id);
    return ids;
  }

  ze_context_handle_t context = fake_handle<ze_context_handle_t>(1);
  const Settings settings;
  Diagnostics diagnostics{settings};
  Statistics statistics;
  Budget budget{settings, statistics};
  WorkModel work{true};
  Threads threads{statistics};
  DriverFacts facts;
  FakeProvider provider{facts, settings, statistics, budget};
  HeapEnvironment environment{diagnostics, statistics, threads, work, *this, [this](Trim extent) {
                                allocator->trim(nullptr);
                                if (extent == Trim::held_too) heap.give_up_held();
                                return false;
                              }};
  Heap heap;
  Allocator* allocator = &heap;
  int overlaps = 0;

 private:
  static Settings quiet_settings(CheckMode check) {
    Settings quiet = default_settings();
    quiet.log_level = LogLevel::off;
    quiet.check = check;
    quiet.checks = choose_check_options(quiet, false);
    return quiet;
  }

  void on_block(const Block& /*block*/, std::int64_t /*bytes*/) override {}
  void on_memory_kept() override {}
  void on_overlap(const Segment& /*fresh*/, const Segment& /*live*/) override { ++overlaps; }

  QueueRef queue_;
};

}  // namespace zemem
