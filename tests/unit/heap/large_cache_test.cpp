// The threads' caches of large blocks, and the small blocks that use them where the driver has its own pools.
#include <cmath>
#include <random>
#include <set>
#include <thread>

#include "heap/large/fast_path.hpp"
#include "unit/fake_provider.hpp"

namespace zemem {
namespace {

// Makes each call in the steps that the hooks use, and checks that live blocks never share an address.
class HookedWorld : public FakeWorld {
 public:
  static constexpr double every_rate_is_high = 1e9;

  explicit HookedWorld(double reuse_gap = every_rate_is_high, Bytes total = 16 * GiB)
      : FakeWorld(CheckMode::basic, options_with(reuse_gap), total) {}

  Address take(Bytes size, Bytes alignment = 0) {
    const Request wanted = request(size, Kind::device, alignment);
    const PoolKey key = PoolKey::of(wanted);
    void* pointer = nullptr;
    const bool is_small = size <= usual_heap_options.pool_threshold;
    quick_calls += try_reuse_quickly(key, size, alignment, is_small, &pointer) ? 1 : 0;
    Address address = pointer != nullptr ? address_of(pointer) : heap.try_reuse(key, size, alignment);
    if (address == 0) address = heap.allocate(wanted).block.range.base;
    EXPECT_TRUE(live.emplace(address, size).second);
    EXPECT_EQ(block_at(address).range.size, size);
    EXPECT_TRUE(block_at(address).extent.covers({address, size}));
    return address;
  }

  void give(Address address) {
    live.erase(address);
    if (try_cache_quickly(context, address, FreePolicy::plain)) {
      ++quick_calls;
    } else if (!heap.try_cache(context, address, FreePolicy::plain)) {
      EXPECT_EQ(free(block_at(address)), ZE_RESULT_SUCCESS);
    }
  }

  Block block_at(Address address) { return heap.find_live(address).value_or(Block{}); }
  bool next_has_stack(Bytes size) {
    const Address address = take(size);
    const bool has_stack = block_at(address).allocated_at != StackId::none;
    give(address);
    return has_stack;
  }
  // Until a block of this size lies in the thread's cache, and few further ones will be sampled.
  Address warm_up(Bytes size) {
    for (unsigned round = 0; round < 4 * ReuseRate::window; ++round) give(take(size));
    for (;;) {
      const Address address = take(size);
      const std::uint64_t before = quick_calls;
      give(address);
      if (quick_calls != before) return address;
    }
  }

  std::map<Address, Bytes> live;
  std::uint64_t quick_calls = 0;

 private:
  static HeapOptions options_with(double reuse_gap) {
    HeapOptions options = usual_heap_options;
    options.sampled_reuse_gap = reuse_gap;
    return options;
  }
};

TEST(ReusedLargeBlocks, AllHaveStacksUnlessTheyComeFast) {
  HookedWorld world(0);
  for (unsigned round = 0; round < 3 * ReuseRate::window; ++round) ASSERT_TRUE(world.next_has_stack(1 * MiB));
}

TEST(ReusedLargeBlocks, HaveStacksAtFirstAndAgainAfterGrowthOrAPause) {
  HookedWorld world;
  const auto expect_stacks_for_one_window = [&] {
    for (unsigned round = 0; round < ReuseRate::window; ++round) ASSERT_TRUE(world.next_has_stack(1 * MiB));
    EXPECT_FALSE(world.next_has_stack(1 * MiB));
  };
  world.give(world.take(1 * MiB));
  expect_stacks_for_one_window();
  world.take(5 * MiB);
  expect_stacks_for_one_window();
  world.heap.decay(10);
  expect_stacks_for_one_window();
}

TEST(ReusedLargeBlocks, WithoutStacksAreSampledSoThatTheEstimatesAddUp) {
  HookedWorld world;
  world.warm_up(1 * MiB);
  constexpr Bytes rounds = 20'000;
  double estimate = 0;
  for (Bytes round = 0; round < rounds; ++round) {
    const Address address = world.take(1 * MiB);
    const BlockSample sample = world.block_at(address).sample;
    ASSERT_EQ(sample.weight != 0, sample.stack != StackId::none);
    estimate += static_cast<double>(sample.weight);
    world.give(address);
  }
  EXPECT_NEAR(estimate, rounds * MiB, 512 * MiB);
  EXPECT_GT(world.quick_calls, 2 * rounds * 95 / 100);
}

TEST(ThreadLargeCache, TakesNoBlockTwiceOrFromAnotherContextAndGivesNoneThatDoesNotFit) {
  HookedWorld world;
  const Address cached = world.warm_up(900 * KiB);
  EXPECT_FALSE(try_cache_quickly(world.context, cached, FreePolicy::plain));
  void* pointer = nullptr;
  const auto reuses = [&](Bytes size, Bytes alignment, Kind kind = Kind::device) {
    return try_reuse_quickly(PoolKey::of(world.request(size, kind)), size, alignment, false, &pointer);
  };
  EXPECT_FALSE(reuses(900 * KiB + 1, 0));
  EXPECT_FALSE(reuses(800 * KiB - 1, 0));
  EXPECT_FALSE(reuses(900 * KiB, Bytes{2} << std::countr_zero(cached)));
  EXPECT_FALSE(reuses(900 * KiB, 0, Kind::host));
  // Its slack has not been charged for a smaller request yet.
  EXPECT_FALSE(reuses(800 * KiB, 0));
  EXPECT_EQ(world.take(800 * KiB), cached);
  EXPECT_FALSE(try_cache_quickly(fake_handle<ze_context_handle_t>(2), cached, FreePolicy::plain));
  EXPECT_FALSE(try_cache_quickly(world.context, cached + unit_size, FreePolicy::plain));
  EXPECT_TRUE(world.heap.find_live(cached));
}

TEST(ThreadLargeCache, GivesNoBlockThatWorkMayStillUse) {
  HookedWorld world;
  std::mt19937 random(3);
  for (int round = 0; round < 3 * static_cast<int>(ReuseRate::window); ++round) {
    world.start_work();
    std::set<Address> freed;
    for (auto left = 1 + random() % 4; left != 0; --left) {
      const Address address = world.take(1 * MiB);
      ASSERT_TRUE(freed.insert(address).second);
      world.give(address);
    }
    world.end_work();
  }
  EXPECT_EQ(world.provider.allocations, 4U);
  EXPECT_GT(world.quick_calls, 10'000U);
}

TEST(ThreadLargeCache, GivesItsBlocksUpAtATrimWithTimeAndWithItsContext) {
  HookedWorld world;
  world.warm_up(1 * MiB);
  world.heap.trim(nullptr);
  EXPECT_EQ(world.provider.used, 0U);

  world.warm_up(1 * MiB);
  EXPECT_TRUE(world.heap.decay(2));
  EXPECT_FALSE(world.heap.decay(2));
  EXPECT_EQ(world.provider.used, 0U);

  world.warm_up(1 * MiB);
  const Address survivor = world.take(1 * MiB);
  EXPECT_EQ(world.heap.destroy_context(world.context, [] { return ZE_RESULT_SUCCESS; }), ZE_RESULT_SUCCESS);
  world.give(survivor);
  EXPECT_EQ(world.provider.used, 0U);
}

TEST(ThreadLargeCache, OfAThreadThatHasEndedServesOthers) {
  HookedWorld world;
  Address cached = 0;
  std::thread([&] { cached = world.warm_up(1 * MiB); }).join();
  EXPECT_EQ(world.take(1 * MiB), cached);
}

// Here every small block past the slabs is cached in the thread, whatever the rate.
TEST(DriverWithPools, GetsSlabsThatItsPoolsDoNotServeAndThenSingleBlocksThatAreCached) {
  constexpr Bytes total = 256 * MiB;
  HookedWorld world(0, total);
  world.facts.devices.front().has_pool_in_driver = true;
  world.provider.capacity = 64 * GiB;
  std::mt19937 random(8);
  const auto next_size = [&] {
    return static_cast<Bytes>(64 * std::pow(1024, std::uniform_real_distribution()(random)));
  };
  // More than the first size of the index of cacheable blocks.
  std::vector<Address> blocks(6000);
  for (Address& block : blocks) block = world.take(next_size());
  const auto slab_bytes = [&] {
    Bytes bytes = 0;
    for (const auto& [base, size] : world.provider.live) bytes += size > largest_pooled_by_driver ? size : 0;
    return bytes;
  };
  EXPECT_EQ(world.block_at(blocks.front()).segment.size, largest_slab);
  EXPECT_GT(slab_bytes(), total / 40);
  EXPECT_LE(slab_bytes(), total / 20);

  const std::uint64_t before = world.provider.allocations;
  constexpr std::uint64_t rounds = 40'000;
  for (std::uint64_t round = 0; round < rounds && !HasFailure(); ++round) {
    Address& block = blocks[random() % blocks.size()];
    world.give(block);
    block = world.take(next_size());
  }
  EXPECT_LT(world.provider.allocations - before, rounds / 5);
  EXPECT_GT(world.quick_calls, rounds / 2);
  Bytes requested = 0;
  Bytes slack = 0;
  for (const auto& [address, size] : world.live) {
    requested += size;
    if (const Block block = world.block_at(address); !block.is_in_slab())
      slack += block.segment.size - round_up(size, unit_size);
  }
  EXPECT_EQ(world.totals().usage.requested, requested);
  EXPECT_LE(slab_bytes() + slack, total / 20);

  for (const Address block : blocks) world.give(block);
  EXPECT_LE(world.provider.used - slab_bytes(), usual_heap_options.cache_limit.size);
  world.heap.trim(nullptr);
  EXPECT_EQ(world.provider.used, 0U);
}

}  // namespace
}  // namespace zemem
