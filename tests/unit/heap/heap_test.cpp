// The Heap over a fake Provider.
#include <cmath>
#include <random>

#include "heap/slab/fast_path.hpp"
#include "unit/fake_provider.hpp"

namespace zemem {
namespace {

TEST(Heap, RoutesBySizeAndKind) {
  FakeWorld world;
  EXPECT_NE(world.allocate(64 * KiB).slab, nullptr);
  EXPECT_NE(world.allocate(1, Kind::host).slab, nullptr);
  EXPECT_EQ(world.allocate(64 * KiB + 1).segment.size, 64 * KiB + 1);
  EXPECT_EQ(world.allocate(1, Kind::shared).slab, nullptr);
}

TEST(Heap, FindsAnOverlapOfOneByteOnEitherSideAndNoneBetweenNeighbours) {
  FakeWorld world(CheckMode::basic, {});
  const auto allocate_at = [&](Range range) {
    world.provider.next_address = range.base;
    return world.allocate(range.size);
  };
  allocate_at({1000, 100});
  const auto overlaps = [&](Range fresh) {
    world.free(allocate_at(fresh));
    return std::exchange(world.overlaps, 0) != 0;
  };
  EXPECT_FALSE(overlaps({990, 10}));
  EXPECT_TRUE(overlaps({990, 11}));
  EXPECT_TRUE(overlaps({990, 200}));
  EXPECT_TRUE(overlaps({1000, 1}));
  EXPECT_TRUE(overlaps({1099, 10}));
  EXPECT_FALSE(overlaps({1100, 10}));
}

TEST(Heap, GivesBackWhatIsIdleBeforeItFails) {
  FakeWorld world;
  for (const Bytes size : {Bytes{256}, 1 * MiB}) world.free(world.allocate(size));
  world.provider.capacity = 4 * MiB;
  const Block all = world.allocate(4 * MiB);
  EXPECT_EQ(world.heap.allocate(world.request(1)).result, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
  EXPECT_EQ(world.totals().usage.held, all.range.size);
}

TEST(Heap, LeavesABlockLiveIfTheDriverRefusesItsFree) {
  FakeWorld world;
  const Block block = world.allocate(64 * MiB);
  world.provider.result_of_frees = ZE_RESULT_ERROR_UNKNOWN;
  EXPECT_EQ(world.free(block), ZE_RESULT_ERROR_UNKNOWN);
  EXPECT_TRUE(world.heap.find_live(block.range.base));
  EXPECT_EQ(world.totals().usage.requested, 64 * MiB);
  world.provider.result_of_frees = ZE_RESULT_SUCCESS;
  EXPECT_EQ(world.free(block), ZE_RESULT_SUCCESS);
  EXPECT_EQ(world.free(block), std::nullopt);
  EXPECT_EQ(world.totals().usage.requested, 0U);
}

TEST(Heap, ReusesABlockAfterADeferredFreeOnlyOnceTheWorkHasEnded) {
  FakeWorld world;
  const Block block = world.allocate(256);
  world.start_work();
  EXPECT_EQ(world.free(block, FreePolicy::deferred), ZE_RESULT_SUCCESS);
  world.heap.trim(nullptr);
  EXPECT_TRUE(world.provider.frees.empty());
  for (int round = 0; round < 200; ++round) ASSERT_NE(world.allocate(256).range.base, block.range.base);
  world.end_work();
  // The slots that the thread has cached come first.
  int others = 0;
  while (others < 256 && world.allocate(256).range.base != block.range.base) ++others;
  EXPECT_LT(others, 256);
}

TEST(Heap, TakesNoSlabWhileHeldBlocksPileUpAndPassesTheirPolicyOnWhenMemoryIsShort) {
  for (const FreePolicy policy : {FreePolicy::plain, FreePolicy::deferred}) {
    FakeWorld world;
    world.start_work();
    Block block;
    while ((block = world.allocate(32 * KiB)).slab != nullptr) world.free(block, policy);
    EXPECT_GT(world.provider.used, HeldMemory::most_bytes);
    EXPECT_LE(world.provider.used, HeldMemory::most_bytes + 2 * usual_slab);
    EXPECT_TRUE(world.provider.frees.empty());

    world.provider.capacity = world.provider.used;
    world.allocate(HeldMemory::most_bytes);
    EXPECT_EQ(world.totals().usage.held, HeldMemory::most_bytes + 32 * KiB);
    for (const FakeProvider::Free& slab : world.provider.frees) EXPECT_EQ(slab.policy, policy);
    world.provider.capacity = 1 * GiB;
    EXPECT_NE(world.allocate(32 * KiB).slab, nullptr);
  }
}

TEST(Heap, IsAsBeforeAfterAContextCouldNotBeDestroyed) {
  FakeWorld world;
  const std::array blocks{world.allocate(256), world.allocate(1 * MiB)};
  const auto context_state_of = [&](const Block& block) {
    return world.heap.find(block.range.base).value_or(Block{}).context_state;
  };
  EXPECT_EQ(world.heap.destroy_context(world.context, [] { return ZE_RESULT_ERROR_UNKNOWN; }),
            ZE_RESULT_ERROR_UNKNOWN);
  for (const Block& block : blocks) EXPECT_EQ(context_state_of(block), ContextState::alive);
  EXPECT_EQ(world.allocate(256).slab, blocks[0].slab);

  EXPECT_EQ(world.heap.destroy_context(world.context, [] { return ZE_RESULT_SUCCESS; }), ZE_RESULT_SUCCESS);
  for (const Block& block : blocks) EXPECT_EQ(context_state_of(block), ContextState::destroyed);
  EXPECT_NE(world.allocate(256).slab, blocks[0].slab);
}

TEST(Heap, VisitsNoBlockOfAnotherContext) {
  FakeWorld world;
  for (const Bytes size : {Bytes{256}, 1 * MiB}) world.allocate(size);
  world.context = fake_handle<ze_context_handle_t>(2);
  const Block own = world.allocate(1 * MiB);
  std::vector<Address> visited;
  world.heap.for_each(world.context, [&](const Block& block) { visited.push_back(block.range.base); });
  EXPECT_EQ(visited, std::vector{own.range.base});
}

// Live blocks that are replaced at random, and a plain model of them. Calls take the fast paths, as the hooks
// would, or only the general one.
class Churn {
 public:
  enum class Path : std::uint8_t { fast, general };

  Churn(Path path, std::uint32_t seed, const HeapOptions& options = usual_heap_options)
      : world(CheckMode::basic, options), path_(path), random_(seed) {}

  void add(double smallest, double largest, Kind kind = Kind::device, Bytes alignment = 0) {
    const auto size = static_cast<Bytes>(
        smallest * std::pow(largest / smallest, std::uniform_real_distribution()(random_)));
    const Address address = allocate(world.request(size, kind, alignment));
    ASSERT_EQ(address % std::max(alignment, unit_size), 0U);
    const auto [own, is_new] = sizes_.emplace(address, size);
    ASSERT_TRUE(is_new &&
                (own == sizes_.begin() || std::prev(own)->first + std::prev(own)->second <= address) &&
                (std::next(own) == sizes_.end() || address + size <= std::next(own)->first));
    live_.push_back(address);
    requested += size;
  }

  void remove_one() {
    std::swap(live_[random_() % live_.size()], live_.back());
    const Address address = live_.back();
    live_.pop_back();
    const Bytes size = sizes_.extract(address).mapped();
    const Block block = world.heap.find_live(address + size - 1).value_or(Block{});
    ASSERT_TRUE(block.range.base == address && block.range.size == size);
    ASSERT_EQ(free(block), ZE_RESULT_SUCCESS);
    ASSERT_FALSE(world.heap.find_live(address));
    requested -= size;
  }

  void replace(int count, double smallest, double largest) {
    for (; count != 0; --count) {
      remove_one();
      add(smallest, largest);
    }
  }

  void expect_agreement() {
    std::map<Address, Bytes> found;
    world.heap.for_each(nullptr, [&](const Block& block) {
      if (block.state == BlockState::live) found[block.range.base] = block.range.size;
    });
    EXPECT_TRUE(found == sizes_);
    EXPECT_EQ(world.totals().usage.requested, requested);
    EXPECT_EQ(world.totals().live_driver_allocations, world.provider.live.size());
  }

  std::size_t live() const { return live_.size(); }
  double held_for_each_requested() {
    return static_cast<double>(world.provider.used) / static_cast<double>(requested);
  }

  FakeWorld world;
  Bytes requested = 0;
  std::uint64_t fast_calls = 0;

 private:
  Address allocate(const Request& request) {
    const PoolKey key = PoolKey::of(request);
    void* pointer = nullptr;
    if (path_ == Path::fast && request.size <= 64 * KiB && request.alignment <= unit_size &&
        (try_allocate_quickly(key, request.size, &pointer) ||
         try_allocate_with_refill(key, request.size, &pointer))) {
      ++fast_calls;
      return address_of(pointer);
    }
    if (const Address cached =
            path_ == Path::fast ? world.heap.try_reuse(key, request.size, request.alignment) : 0)
      return cached;
    return world.heap.allocate(request).block.range.base;
  }

  std::optional<ze_result_t> free(const Block& block) {
    if (path_ == Path::general) return world.free(block);
    return free_quickly_or(block.context, block.range.base, FreePolicy::plain, [&] {
      return world.heap.try_cache(block.context, block.range.base, FreePolicy::plain)
                 ? ZE_RESULT_SUCCESS
                 : world.free(block).value_or(ZE_RESULT_ERROR_INVALID_ARGUMENT);
    });
  }

  Path path_;
  std::mt19937 random_;
  std::vector<Address> live_;
  std::map<Address, Bytes> sizes_;
};

struct PathResult {
  snapshot::Totals totals;
  std::uint64_t fast_calls;
};

PathResult run_mixed_calls(Churn::Path path, std::uint32_t seed) {
  Churn churn(path, seed);
  std::mt19937 choice(seed);
  for (int step = 0; step < 6000 && !testing::Test::HasFailure(); ++step) {
    const bool grows = step / 1000 % 2 == 0;
    if (churn.live() == 0 || choice() % 100 < (grows ? 70U : 30U)) {
      churn.add(1, 512 * KiB, static_cast<Kind>(choice() % kind_count),
                choice() % 4 == 0 ? 1U << choice() % 16 : 0);
    } else {
      churn.remove_one();
    }
    if (step % 700 == 0) churn.world.heap.trim(nullptr);
    if (step % 250 == 0) churn.expect_agreement();
  }
  while (churn.live() != 0) churn.remove_one();
  churn.world.heap.trim(nullptr);
  EXPECT_EQ(churn.world.provider.used, 0U);
  return {churn.world.totals(), churn.fast_calls};
}

TEST(Heap, GivesTheSameOnTheFastAndTheGeneralPathAsAPlainModel) {
  for (std::uint32_t seed = 1; seed <= 3; ++seed) {
    SCOPED_TRACE(seed);
    const PathResult fast = run_mixed_calls(Churn::Path::fast, seed);
    const PathResult general = run_mixed_calls(Churn::Path::general, seed);
    EXPECT_GT(fast.fast_calls, 1000U);
    EXPECT_EQ(fast.totals.requests, general.totals.requests);
    EXPECT_EQ(fast.totals.pooled_requests, general.totals.pooled_requests);
    EXPECT_EQ(fast.totals.driver_allocations, general.totals.driver_allocations);
  }
}

TEST(Slabs, NeverOverlapAndGoBackToTheDriver) {
  Churn churn(Churn::Path::general, 6, {.pool_threshold = 2 * MiB});
  for (int block = 0; block < 3000; ++block) churn.add(1, 900 * KiB, Kind::device, Bytes{1} << block % 20);
  churn.replace(20000, 1, 900 * KiB);
  churn.expect_agreement();
  for (int block = 0; block < 3000; ++block) churn.remove_one();
  EXPECT_LE(churn.world.provider.used, 8 * MiB);
}

TEST(Slabs, HoldLittleMoreThanIsRequestedWhileSizesShift) {
  for (const auto& [replacements, at_most] : {std::pair{100'000, 1.6}, std::pair{50'000, 2.0}}) {
    Churn churn(Churn::Path::fast, 6);
    for (int block = 0; block < 10000; ++block) churn.add(512, 8 * KiB);
    churn.replace(replacements, 16 * KiB, 64 * KiB);
    EXPECT_LE(churn.held_for_each_requested(), 1.25);
    churn.replace(replacements, 512, 8 * KiB);
    EXPECT_LE(churn.held_for_each_requested(), at_most);
  }
}

// An adversary fills a device with small blocks of one range of sizes, frees most of them at random, and goes
// on with other sizes, contexts and large blocks. The bare driver takes whole pages for each block.
TEST(Heap, NeverNeedsMoreThanATwentiethOfTheDeviceBeyondTheBareDriver) {
  constexpr Bytes total = 512 * MiB;
  for (std::uint32_t seed = 1; seed <= 6; ++seed) {
    SCOPED_TRACE(seed);
    FakeWorld world(CheckMode::basic, usual_heap_options, total);
    world.provider.capacity = total + total / 20;
    std::mt19937 random(seed);
    std::vector<Block> live;
    Bytes bare = 0;
    for (int phase = 0; phase < 8; ++phase) {
      const Bytes largest = Bytes{1} << (phase % 2 == 0 ? 8 + random() % 9 : 17 + random() % 8);
      const std::uint32_t contexts = random() % 3 == 0 ? 64 : 1;
      for (Bytes size = 0; size = largest / 2 + random() % (largest / 2) + 1,
                 bare + round_up(size, driver_page_size) <= total;) {
        world.context = fake_handle<ze_context_handle_t>(1 + random() % contexts);
        const Allocation allocation = world.heap.allocate(world.request(size));
        ASSERT_TRUE(allocation.ok()) << size << " bytes, with " << bare << " on the bare driver";
        live.push_back(allocation.block);
        bare += round_up(size, driver_page_size);
      }
      std::ranges::shuffle(live, random);
      for (const std::size_t kept = live.size() / (2 + random() % 40); live.size() > kept; live.pop_back()) {
        world.free(live.back());
        bare -= round_up(live.back().range.size, driver_page_size);
      }
    }
    EXPECT_GT(world.totals().pooled_requests, world.totals().requests / 2);
  }
}

TEST(LargeCache, ReusesABlockThatWastesAtMostAnEighth) {
  FakeWorld world;
  const Block first = world.allocate(900 * KiB);
  const auto first_id = world.heap.id_of(first);
  world.free(first);
  EXPECT_NE(world.allocate(900 * KiB + 1).segment.base, first.segment.base);
  EXPECT_NE(world.allocate(800 * KiB - 1).segment.base, first.segment.base);
  EXPECT_NE(world.allocate(900 * KiB, Kind::host).segment.base, first.segment.base);
  const Block again = world.allocate(800 * KiB);
  EXPECT_EQ(again.range.base, first.range.base);
  EXPECT_EQ(again.range.size, 800 * KiB);
  EXPECT_NE(world.heap.id_of(again), first_id);
}

TEST(LargeCache, WaitsOnlyForTheWorkThatWasInFlightAtTheFree) {
  FakeWorld world;
  const Block block = world.allocate(1 * MiB);
  world.start_work();
  world.free(block);
  EXPECT_NE(world.allocate(1 * MiB).range.base, block.range.base);
  world.end_work();
  world.start_work();
  EXPECT_EQ(world.allocate(1 * MiB).range.base, block.range.base);
}

TEST(LargeCache, DropsItsOldestPastTheLimitAndWhatHasLainUnused) {
  FakeWorld world;
  std::vector<Block> blocks(40);
  for (Block& block : blocks) block = world.allocate(1 * MiB);
  for (const Block& block : blocks) world.free(block);
  EXPECT_EQ(world.provider.used, usual_heap_options.cache_limit.size);
  EXPECT_EQ(world.provider.frees.front().address, blocks.front().range.base);

  EXPECT_TRUE(world.heap.decay(2));
  world.free(world.allocate(1 * MiB));
  EXPECT_TRUE(world.heap.decay(2));
  EXPECT_EQ(world.provider.used, 1 * MiB);
  EXPECT_FALSE(world.heap.decay(2));
  EXPECT_EQ(world.provider.used, 0U);
}

}  // namespace
}  // namespace zemem
