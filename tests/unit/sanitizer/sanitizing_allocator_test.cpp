// The SanitizingAllocator over a fake Provider, on host memory.
#include "sanitizer/sanitizing_allocator.hpp"
#include "unit/fake_provider.hpp"

namespace zemem {
namespace {

class Sanitizer : public testing::Test {
 protected:
  Sanitizer() { world.allocator = &sanitizer; }

  Block allocate(Bytes size) { return world.allocate(size, Kind::host); }
  static void write_at(Address address) { *static_cast<std::byte*>(pointer_to(address)) = std::byte{1}; }

  FakeWorld world{CheckMode::full, {.pool_threshold = 64 * KiB}};
  CarvedBlocks carved{world.heap};
  SanitizingAllocator sanitizer{world.heap, world.provider, world.work, carved, world.diagnostics};
};

using SanitizerFree = std::tuple<Bytes, FreePolicy, bool>;
class SanitizerFrees : public Sanitizer, public testing::WithParamInterface<SanitizerFree> {};
INSTANTIATE_TEST_SUITE_P(Any, SanitizerFrees,
                         testing::Combine(testing::Values(100, 1 * MiB),
                                          testing::Values(FreePolicy::plain, FreePolicy::blocking,
                                                          FreePolicy::deferred),
                                          testing::Bool()));

TEST_P(SanitizerFrees, FindAnOverrun) {
  const auto [size, policy, has_work] = GetParam();
  const Block block = allocate(size);
  if (has_work) world.start_work();
  write_at(block.range.end());
  EXPECT_EQ(world.free(block, policy), ZE_RESULT_SUCCESS);
  if (has_work) world.end_work();
  sanitizer.wind_down();
  EXPECT_EQ(world.findings(), std::vector{FindingId::overrun});
}

TEST_F(Sanitizer, LeavesTheBytesOfADeferredFreeToTheWorkInFlight) {
  const Block block = allocate(100);
  world.start_work();
  write_at(block.range.base);
  world.free(block, FreePolicy::deferred);
  EXPECT_EQ(*static_cast<std::byte*>(pointer_to(block.range.base)), std::byte{1});
  write_at(block.range.base + 1);
  sanitizer.trim(nullptr);
  EXPECT_TRUE(world.provider.frees.empty());
  world.end_work();
  sanitizer.trim(nullptr);
  EXPECT_EQ(world.provider.used, 0U);
  EXPECT_TRUE(world.findings().empty());
}

TEST_F(Sanitizer, KeepsAFreedBlockWithItsStacksAndFindsAWriteIntoIt) {
  const Block block = allocate(100);
  world.free(block);
  EXPECT_NE(allocate(100).range.base, block.range.base);
  const Block freed = world.heap.find(block.range.base).value_or(Block{});
  EXPECT_EQ(freed.state, BlockState::freed);
  EXPECT_NE(freed.allocated_at, StackId::none);
  EXPECT_NE(freed.freed_at, StackId::none);
  write_at(block.range.base + 7);
  sanitizer.trim(nullptr);
  EXPECT_EQ(world.findings(), std::vector{FindingId::write_after_free});
}

TEST_F(Sanitizer, CountsTheSlabsThatOnlyItsQuarantinePins) {
  std::vector<Block> blocks(8000);
  for (Block& block : blocks) block = allocate(30 * KiB);
  // One from each slab in turn, so that the last blocks to be freed are spread over all of them.
  for (std::size_t first = 0; first < 64; ++first) {
    for (std::size_t index = first; index < blocks.size(); index += 64) world.free(blocks[index]);
  }
  EXPECT_LE(world.provider.used, Quarantine::most_bytes + 8 * MiB);
}

TEST_F(Sanitizer, CountsWholeDriverPagesForSmallBlocksOfTheirOwn) {
  for (int round = 0; round < 3000; ++round) world.free(world.allocate(100, Kind::shared));
  EXPECT_EQ(world.provider.used, Quarantine::most_bytes);
}

}  // namespace
}  // namespace zemem
