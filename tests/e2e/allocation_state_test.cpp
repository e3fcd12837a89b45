// What a driver keeps per allocation must act per block: residency, advice, attributes, mappings, callbacks.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

const Environment enforced_residency{{"ZEMEM_SIM_RESIDENCY", "1"}, {"ZEMEM_SIM_DEVICES", "2"}};

void make_resident(const Gpu& gpu, void* block, std::size_t device = 0) {
  REQUIRE_ZE(zeContextMakeMemoryResident(gpu.context, gpu.devices[device], block, 256));
}

void evict(const Gpu& gpu, void* block, std::size_t device = 0) {
  REQUIRE_ZE(zeContextEvictMemory(gpu.context, gpu.devices[device], block, 256));
}

TEST(Residency, EvictingOneBlockNeverEvictsANeighbour) {
  EXPECT_SILENT(in_child({.env = enforced_residency}, [] {
    Gpu gpu;
    const std::array blocks{gpu.allocate(Kind::device, 256), gpu.allocate(Kind::device, 256),
                            gpu.allocate(Kind::device, 256)};
    ASSERT_EQ(gpu.facts(blocks[0]).id, gpu.facts(blocks[2]).id);
    make_resident(gpu, blocks[0]);
    make_resident(gpu, blocks[1]);
    make_resident(gpu, blocks[1]);
    evict(gpu, blocks[1]);
    evict(gpu, blocks[1]);
    evict(gpu, blocks[2]);
    EXPECT_OK(gpu.store(blocks[0], 0, 1));
    evict(gpu, blocks[0]);
    EXPECT_EQ(gpu.facts(blocks[0]).resident_on, 0U);
    make_resident(gpu, blocks[2]);
    EXPECT_OK(gpu.store(blocks[2], 0, 1));
    for (void* block : blocks) gpu.free(block);
  }));
}

TEST(Residency, IsCountedForEachDevice) {
  EXPECT_SILENT(in_child({.env = enforced_residency}, [] {
    const Gpu gpu;
    void* first = gpu.allocate(Kind::device, 256);
    void* second = gpu.allocate(Kind::device, 256);
    make_resident(gpu, first, 0);
    make_resident(gpu, second, 1);
    evict(gpu, first, 1);
    EXPECT_EQ(gpu.facts(first).resident_on, 0b11U);
    evict(gpu, second, 1);
    EXPECT_EQ(gpu.facts(first).resident_on, 0b01U);
    gpu.free(first);
    gpu.free(second);
  }));
}

TEST(Residency, AFreedBlockNoLongerKeepsItsSlabResident) {
  EXPECT_SILENT(in_child({.env = enforced_residency}, [] {
    const Gpu gpu;
    void* freed = gpu.allocate(Kind::device, 256);
    void* kept = gpu.allocate(Kind::device, 256);
    make_resident(gpu, freed);
    make_resident(gpu, kept);
    gpu.free(freed);
    EXPECT_EQ(gpu.facts(kept).resident_on, 1U);
    evict(gpu, kept);
    EXPECT_EQ(gpu.facts(kept).resident_on, 0U);
    gpu.free(kept);
  }));
}

// Marks one block and frees it; no later block may lie in the driver's allocation that bears the mark.
void expect_not_recycled(const std::function<void(Gpu&, void*)>& put_mark) {
  for (const char* integrated : {"0", "1"}) {
    EXPECT_SILENT(in_child({.env = {{"ZEMEM_SIM_INTEGRATED", integrated}}}, [&] {
      Gpu gpu;
      void* marked = gpu.allocate(Kind::shared, 256);
      gpu.free(gpu.allocate(Kind::shared, 256));
      put_mark(gpu, marked);
      const auto has_mark = [&](void* block) {
        return (gpu.facts(block).advice | gpu.facts(block).atomic_attributes) != 0;
      };
      EXPECT_TRUE(has_mark(marked));
      gpu.free(marked);
      std::array<void*, 200> blocks{};
      for (void*& block : blocks) block = gpu.allocate(Kind::shared, 256);
      EXPECT_EQ(std::ranges::count_if(blocks, has_mark), 0);
      for (void* block : blocks) gpu.free(block);
      gpu.destroy_context();
      EXPECT_EQ(gpu.counters().allocations_live, 0U);
    }));
  }
}

TEST(MarkedMemory, IsNotRecycledAfterAdvice) {
  expect_not_recycled([](Gpu& gpu, void* block) {
    EXPECT_OK(
        zeCommandListAppendMemAdvise(gpu.list(), gpu.device, block, 256, ZE_MEMORY_ADVICE_SET_READ_MOSTLY));
  });
}

TEST(MarkedMemory, IsNotRecycledAfterCacheAdvice) {
  expect_not_recycled([](Gpu& gpu, void* block) {
    EXPECT_OK(zeDeviceSetCacheAdviceExt(gpu.device, block, 256, ZE_CACHE_EXT_REGION_ZE_CACHE_RESERVE_REGION));
  });
}

TEST(MarkedMemory, IsNotRecycledAfterAtomicAttributes) {
  SKIP_WITHOUT(newer::set_atomic_attributes);
  expect_not_recycled([](Gpu& gpu, void* block) {
    std::uint32_t attributes = 0;
    EXPECT_OK(newer::set_atomic_attributes(gpu.context, gpu.device, block, 256, 4));
    EXPECT_OK(newer::get_atomic_attributes(gpu.context, gpu.device, block, 256, &attributes));
    EXPECT_EQ(attributes, 4U);
  });
}

TEST(IntelExtensions, AMappingToTheHostShowsTheBlockAndNotItsSlab) {
  EXPECT_SILENT(in_child({}, [] {
    Gpu gpu;
    const std::array blocks{gpu.allocate(Kind::device, 256), gpu.allocate(Kind::device, 256),
                            gpu.allocate(Kind::device, 1 * MiB)};
    for (void* block : blocks) {
      const Data written = pattern(256, address_of(block));
      gpu.write(block, written);
      void* mapped = nullptr;
      ASSERT_OK(
          gpu.extension(newer_extension::zeIntelMemMapDeviceMemToHost)(gpu.context, block, &mapped, nullptr));
      EXPECT_EQ(std::memcmp(mapped, written.data(), written.size()), 0);
    }
    for (void* block : blocks) gpu.free(block);
  }));
}

TEST(IntelExtensions, AFreeCallbackRunsOnceWhenItsOwnBlockIsFreed) {
  for (const char* check : {"--check=basic", "--check=full"}) {
    EXPECT_SILENT(in_child({.flags = {check}}, [] {
      Gpu gpu;
      const std::array blocks{gpu.allocate(Kind::device, 256), gpu.allocate(Kind::device, 256),
                              gpu.allocate(Kind::shared, 256), gpu.allocate(Kind::device, 1 * MiB)};
      std::array<int, 4> calls{};
      std::array<int, 4> expected{};
      for (std::size_t index = 0; index < blocks.size(); ++index) {
        newer::FreeCallbackDesc desc{{}, [](void* count) { ++*static_cast<int*>(count); }, &calls[index]};
        auto* add = gpu.extension(newer_extension::zexMemFreeRegisterCallbackExt);
        EXPECT_OK(add(gpu.context, &desc, blocks[index]));
      }
      for (std::size_t index = 0; index < blocks.size(); ++index) {
        gpu.free(blocks[index]);
        expected[index] = 1;
        EXPECT_EQ(calls, expected);
      }
      for (const Kind kind : all_kinds) gpu.free(gpu.allocate(kind, 256));
      gpu.destroy_context();
      EXPECT_EQ(calls, expected);
    }));
  }
}

}  // namespace
}  // namespace zemem::test
