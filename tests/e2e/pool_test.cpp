// What is pooled, where it lies, and when it goes back to the driver.
#include <fcntl.h>
#include <unistd.h>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

const Environment integrated_gpu{{"ZEMEM_SIM_INTEGRATED", "1"}};

std::vector<void*> allocate_many(const Gpu& gpu, std::size_t count, Bytes size) {
  std::vector<void*> blocks(count);
  for (void*& block : blocks) block = gpu.allocate(Kind::device, size);
  return blocks;
}

void free_many(const Gpu& gpu, const std::vector<void*>& blocks) {
  for (void* block : blocks) gpu.free(block);
}

bool any_overlap(std::vector<void*> blocks, Bytes size) {
  std::sort(blocks.begin(), blocks.end());
  const auto too_close = [&](void* low, void* high) { return address_of(high) - address_of(low) < size; };
  return std::adjacent_find(blocks.begin(), blocks.end(), too_close) != blocks.end();
}

TEST(Pool, TakesRequestsUpToTheThresholdAndNotOneByteMore) {
  for (const Bytes threshold : {default_threshold, Bytes{1000}, 2 * MiB}) {
    const Words flags{"--pool-threshold=" + std::to_string(threshold)};
    EXPECT_SILENT(
        in_child({.flags = threshold == default_threshold ? Words{} : flags, .env = integrated_gpu}, [&] {
          const Gpu gpu;
          for (const Kind kind : all_kinds) {
            const std::uint64_t before = gpu.stats().pooled_requests;
            void* largest = gpu.allocate(kind, threshold);
            EXPECT_EQ(gpu.stats().pooled_requests, before + 1) << name_of(kind);
            void* beyond = gpu.allocate(kind, threshold + 1);
            EXPECT_EQ(gpu.stats().pooled_requests, before + 1) << name_of(kind);
            EXPECT_EQ(gpu.facts(beyond).size, threshold + 1);
            free_many(gpu, {largest, beyond});
          }
        }));
  }
}

TEST(Pool, IsOffWhenToldSo) {
  EXPECT_SILENT(in_child({.flags = {"--pool=off"}}, [] {
    const Gpu gpu;
    void* block = gpu.allocate(Kind::device, 256);
    EXPECT_EQ(gpu.facts(block).size, 256U);
    gpu.free(block);
    EXPECT_EQ(gpu.counters().allocations_live, 0U);
  }));
}

TEST(Pool, HonoursEveryAlignmentAlsoInASlabAlignedTo512) {
  for (const bool misaligned : {false, true}) {
    Environment env = integrated_gpu;
    if (misaligned) env["ZEMEM_SIM_ALIGNMENT"] = "512";
    EXPECT_SILENT(in_child({.env = env}, [&] {
      const Gpu gpu;
      std::vector<void*> blocks;
      for (const Kind kind : all_kinds) {
        for (Bytes alignment = 1; alignment <= 8 * MiB; alignment *= 2) {
          for (const Bytes size : {1, 700, 700, 5000, 65536}) {
            void* block = blocks.emplace_back(gpu.allocate(kind, size, {.alignment = alignment}));
            // A driver that ignores alignment decides for what is not pooled.
            if (misaligned && !gpu.in_slab(block)) continue;
            EXPECT_EQ(address_of(block) % std::max<Bytes>(alignment, 512), 0U) << size << " at " << alignment;
            EXPECT_TRUE(alignment > 4096 || gpu.in_slab(block)) << size << " at " << alignment;
          }
        }
      }
      free_many(gpu, blocks);
    }));
  }
}

TEST(Pool, KeepsContextsDevicesKindsOrdinalsAndFlagsApart) {
  EXPECT_SILENT(in_child({.env = {{"ZEMEM_SIM_INTEGRATED", "1"}, {"ZEMEM_SIM_DEVICES", "2"}}}, [] {
    const Gpu gpu;
    const Gpu other;
    const std::vector<std::pair<Kind, Extras>> requests{
        {Kind::device, {}},
        {Kind::host, {}},
        {Kind::shared, {}},
        {Kind::shared, {.no_device = true}},
        {Kind::device, {.context = other.context}},
        {Kind::host, {.context = other.context}},
        {Kind::device, {.device = gpu.devices[1]}},
        {Kind::device, {.ordinal = 1}},
        {Kind::device, {.device_flags = ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_CACHED}},
        {Kind::host, {.host_flags = ZE_HOST_MEM_ALLOC_FLAG_BIAS_CACHED}},
        {Kind::shared, {.host_flags = ZE_HOST_MEM_ALLOC_FLAG_BIAS_CACHED}}};
    std::set<std::uint64_t> slabs;
    // The second round meets the first one's freed blocks.
    for (int round = 0; round < 2; ++round) {
      for (const auto& [kind, extras] : requests) {
        void* block = gpu.allocate(kind, 256, extras);
        const sim::AllocationFacts slab = gpu.facts(block);
        EXPECT_EQ(slabs.insert(slab.id).second, round == 0);
        EXPECT_EQ(slab.ordinal, extras.ordinal);
        EXPECT_EQ(slab.device_flags, extras.device_flags);
        EXPECT_EQ(slab.host_flags, extras.host_flags);
        EXPECT_OK(zeMemFree(extras.context != nullptr ? extras.context : gpu.context, block));
      }
    }
  }));
}

TEST(Pool, LeavesAloneDescriptorsThatNeedTheirOwnAllocation) {
  EXPECT_SILENT(in_child({.env = integrated_gpu}, [] {
    const Gpu gpu;
    const ze_external_memory_export_desc_t exportable{ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC, nullptr,
                                                      ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF};
    auto relaxed_and_more = relaxed_node;
    relaxed_and_more.pNext = &exportable;
    const std::vector<std::pair<Kind, Extras>> requests{
        {Kind::device, {.device_next = &exportable}},
        {Kind::device, {.device_next = &relaxed_and_more}},
        {Kind::shared, {.host_next = &exportable}},
        {Kind::device, {.device_flags = ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_UNCACHED}},
        {Kind::shared, {.device_flags = ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT}},
        {Kind::device, {.device_flags = 1U << 20}},
        {Kind::host, {.host_flags = ZE_HOST_MEM_ALLOC_FLAG_BIAS_UNCACHED}},
        {Kind::host, {.host_flags = ZE_HOST_MEM_ALLOC_FLAG_BIAS_WRITE_COMBINED}},
        {Kind::shared, {.host_flags = ZE_HOST_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT}}};
    for (const auto& [kind, extras] : requests) {
      void* block = gpu.allocate(kind, 256, extras);
      EXPECT_EQ(gpu.facts(block).size, 256U);
      gpu.free(block);
      EXPECT_EQ(gpu.counters().allocations_live, 0U);
    }
    void* block = gpu.allocate(Kind::device, 256, {.device_next = &relaxed_node});
    EXPECT_TRUE(gpu.in_slab(block));
    gpu.free(block);
  }));
}

// Test label: threads
TEST(Pool, ReusesWholeSharedAllocationsOnADiscreteGpuWithinABound) {
  EXPECT_SILENT(in_child({}, [] {
    const Gpu gpu;
    for (int round = 0; round < 100; ++round) {
      const std::vector<void*> pair{gpu.allocate(Kind::shared, 300), gpu.allocate(Kind::shared, 300)};
      EXPECT_NE(gpu.facts(pair[0]).id, gpu.facts(pair[1]).id);
      EXPECT_EQ(gpu.range(pair[0]).size, 300U);
      free_many(gpu, pair);
    }
    EXPECT_EQ(gpu.counters().allocations_made, 2U);
    std::vector<void*> blocks(4000);
    for (void*& block : blocks) block = gpu.allocate(Kind::shared, default_threshold);
    free_many(gpu, blocks);
    EXPECT_LE(gpu.counters().bytes_live, 64 * MiB);
  }));
}

// Intel's driver moves shared memory to the device for a kernel with indirect access, also what is cached.
TEST(Pool, NeverGivesOutSharedMemoryThatWorkHasMovedToTheDevice) {
  const std::string spirv = spirv_with_kernel("one");
  const auto read_after_a_kernel = [&] {
    Gpu gpu;
    auto* kernel = gpu.new_kernel("one", gpu.new_module("", spirv));
    void* target = gpu.allocate(Kind::device, 4 * KiB);
    const std::int64_t index = 0;
    REQUIRE_ZE(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
    REQUIRE_ZE(zeKernelSetGroupSize(kernel, 8, 1, 1));
    REQUIRE_ZE(zeKernelSetArgumentValue(kernel, 0, sizeof target, &target));
    REQUIRE_ZE(zeKernelSetArgumentValue(kernel, 1, sizeof index, &index));
    const int zeroes = open("/dev/zero", O_RDONLY);
    const auto read_into_new_block = [&](std::size_t alignment) {
      void* block = gpu.allocate(Kind::shared, 4 * KiB, {.alignment = alignment});
      EXPECT_EQ(read(zeroes, block, 512), 512);
      return block;
    };
    for (const std::size_t alignment : {0, 4096}) {
      void* live = read_into_new_block(alignment);
      gpu.free(read_into_new_block(alignment));
      auto* list = gpu.new_list();
      REQUIRE_ZE(zeCommandListAppendLaunchKernel(list, kernel, &one_group, nullptr, 0, nullptr));
      REQUIRE_ZE(gpu.execute(list));
      EXPECT_EQ(read(zeroes, live, 512), -1);
      gpu.free(live);
      gpu.free(read_into_new_block(alignment));
    }
    gpu.free(target);
  };
  EXPECT_SILENT(in_child({.model = "dg2"}, read_after_a_kernel));
}

TEST(Pool, ReusesFreedSpaceForOtherSizesAndThreads) {
  EXPECT_SILENT(in_child({}, [] {
    const Gpu gpu;
    constexpr Bytes live = 32 * MiB;
    for (const Bytes size : {2 * KiB, 48 * KiB, 8 * KiB, 20 * KiB}) {
      std::vector<void*> blocks;
      std::thread([&] { blocks = allocate_many(gpu, live / size, size); }).join();
      free_many(gpu, blocks);
    }
    EXPECT_LE(gpu.counters().bytes_peak, live * 3 / 2);
  }));
}

TEST(Pool, GivesEmptySlabsBackPastASmallReserveAndAllAtContextDestroy) {
  EXPECT_SILENT(in_child({}, [] {
    Gpu gpu;
    free_many(gpu, allocate_many(gpu, 16384, 4 * KiB));
    gpu.free(gpu.allocate(Kind::host, 64));
    const Bytes reserve = gpu.counters().bytes_live;
    EXPECT_GT(reserve, 0U);
    EXPECT_LE(reserve, 8 * MiB + 2 * MiB);
    EXPECT_EQ(gpu.stats().held_bytes, reserve);
    EXPECT_EQ(gpu.trim(), reserve);
    for (const Kind kind : all_kinds) gpu.free(gpu.allocate(kind, 64));
    gpu.destroy_context();
    EXPECT_EQ(gpu.counters().allocations_live, 0U);
  }));
}

TEST(Pool, TrimsWhenASlabCannotBeHad) {
  EXPECT_SILENT(in_child({.env = {{"ZEMEM_SIM_MAX_ALLOCATIONS", "1"}}}, [] {
    const Gpu gpu;
    for (const Kind kind : {Kind::device, Kind::host, Kind::shared, Kind::device})
      gpu.free(gpu.allocate(kind, 256));
    gpu.free(gpu.allocate(Kind::device, 1 * MiB));
  }));
}

TEST(Pool, PassesTheRequestOnAsItCameWhenNoSlabFits) {
  for (const char* limit : {"ZEMEM_SIM_TOTAL", "ZEMEM_SIM_MAX_ALLOC_SIZE"}) {
    EXPECT_SILENT(in_child({.env = {{limit, "1000"}}}, [] {
      const Gpu gpu;
      void* block = gpu.allocate(Kind::device, 1000);
      EXPECT_EQ(gpu.facts(block).size, 1000U);
      gpu.free(block);
    }));
  }
}

TEST(Pool, AnswersQueriesForTheBlockAndNotItsSlab) {
  for (const std::string model : {"host", "tgllp", "pvc"}) {
    EXPECT_SILENT(in_child({.model = model, .env = integrated_gpu}, [] {
      const Gpu gpu;
      std::set<std::uint64_t> ids;
      for (const Kind kind : all_kinds) {
        void* unpooled = gpu.allocate(kind, 1 * MiB);
        const Properties expected = gpu.properties(unpooled);
        EXPECT_TRUE(ids.insert(expected.id).second);
        for (int round = 0; round < 20; ++round) {
          void* block = gpu.allocate(kind, 300);
          EXPECT_TRUE(ids.insert(gpu.properties(block).id).second) << "an id recurs";
          for (const Bytes inside : {0, 1, 299}) {
            const Properties found = gpu.properties(offset(block, inside));
            EXPECT_EQ(found.type, expected.type);
            EXPECT_EQ(found.device, expected.device);
            EXPECT_EQ(found.id, gpu.properties(block).id);
            EXPECT_EQ(gpu.range(offset(block, inside)).base, address_of(block));
            EXPECT_EQ(gpu.range(offset(block, inside)).size, 300U);
          }
          EXPECT_EQ(gpu.properties(offset(block, 300)).type, ZE_MEMORY_TYPE_UNKNOWN);
          EXPECT_EQ(zeMemGetAddressRange(gpu.context, offset(block, 300), nullptr, nullptr),
                    zeMemGetAddressRange(gpu.context, &round, nullptr, nullptr));
          gpu.free(block);
          EXPECT_EQ(gpu.properties(block).type, ZE_MEMORY_TYPE_UNKNOWN);
          EXPECT_EQ(gpu.range(block).size, 0U);
        }
        gpu.free(unpooled);
      }
    }));
  }
}

TEST(Pool, Holds100000BuffersInAtMost64OfIntelsAllocations) {
  const Outcome run = in_child({.flags = {"--log-level=info"}, .model = "tgllp"}, [] {
    const Gpu gpu;
    const std::vector<void*> blocks = allocate_many(gpu, 100'000, 256);
    EXPECT_FALSE(any_overlap(blocks, 256));
    free_many(gpu, blocks);
  });
  const Summary summary = run.summary().value_or(Summary{});
  EXPECT_EQ(summary.requests, 100'000U) << run;
  EXPECT_EQ(summary.percent_pooled, 100);
  EXPECT_LE(summary.driver_allocations, 64U);
  EXPECT_TRUE(run.says("4294959104")) << run;
  EXPECT_EQ(run.ids(), Words{});
}

TEST(Pool, Serves100000BuffersWhereTheDriverAllows4096) {
  const Environment few{{"ZEMEM_SIM_MAX_ALLOCATIONS", "4096"}};
  in_child({.env = few, .layer = false}, [] { EXPECT_ANY_THROW(allocate_many(Gpu(), 4097, 64)); });
  EXPECT_SILENT(in_child({.env = few}, [] {
    Gpu gpu;
    const std::vector<void*> blocks = allocate_many(gpu, 100'000, 64);
    const Data written = pattern(blocks.size() * 64, 1);
    Data found(written.size());
    for (std::size_t index = 0; index < blocks.size(); ++index)
      gpu.copy(blocks[index], &written[index * 64], 64);
    for (std::size_t index = 0; index < blocks.size(); ++index)
      gpu.copy(&found[index * 64], blocks[index], 64);
    EXPECT_TRUE(found == written);
    free_many(gpu, blocks);
  }));
}

}  // namespace
}  // namespace zemem::test
