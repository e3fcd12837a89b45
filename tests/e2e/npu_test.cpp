// A driver that is not a GPU's, as OpenVINO loads it.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

class Npu : public testing::TestWithParam<std::string> {
 protected:
  static Outcome on_npu(Words flags, const std::function<void()>& body) {
    flags.insert(flags.end(), {"--check=" + GetParam(), "--guard=off"});
    return in_child({.flags = flags, .env = {{"ZEMEM_SIM_NPU", "on"}}}, body);
  }
};
INSTANTIATE_TEST_SUITE_P(Check, Npu, testing::Values("basic", "full"), word_as_name);

TEST(SimulatedNpu, ActsAsIntelsDriver) {
  in_child({.env = {{"ZEMEM_SIM_NPU", "on"}}, .layer = false}, [] {
    Gpu npu;
    EXPECT_EQ(npu.device_properties().type, ZE_DEVICE_TYPE_VPU);
    EXPECT_EQ(npu.total_memory(), 0U);
    void* block = npu.allocate(Kind::host, 256);
    EXPECT_NE(npu.range(block).base, address_of(block));
    npu.allocate(Kind::host, 256, {.context = npu.new_context()});
    npu.destroy_context();
    EXPECT_EQ(npu.counters().allocations_live, 1U);
  });
}

TEST_P(Npu, GetsEachAllocationOfAnyKindFromItsDriver) {
  // Unlike the default, a cache of a fixed size does not depend on the device's total.
  EXPECT_SILENT(on_npu({"--cache=64MiB"}, [] {
    const Gpu npu;
    for (const Kind kind : all_kinds) {
      for (const Bytes size : {Bytes{256}, Bytes{256}, 1 * MiB, 1 * MiB}) {
        const std::uint64_t before = npu.counters().allocations_made;
        void* block = npu.allocate(kind, size);
        EXPECT_EQ(npu.counters().allocations_made, before + 1);
        EXPECT_EQ(npu.facts(block).base, address_of(block));
        EXPECT_LE(npu.facts(block).size, size + 512);
        npu.free(block);
      }
    }
  }));
}

TEST_P(Npu, TellsItsOwnAddressOfABlock) {
  EXPECT_SILENT(on_npu({}, [] {
    const Gpu npu;
    void* block = npu.allocate(Kind::host, 256);
    EXPECT_NE(npu.range(block).base, address_of(block));
    EXPECT_EQ(npu.range(offset(block, 8)).base, npu.range(block).base);
    EXPECT_EQ(npu.range(block).size, 256U);
    npu.free(block);
  }));
}

TEST_P(Npu, HasABudgetThatIsAShareOfTheHostsMemory) {
  const Outcome run = on_npu({"--budget=1%", "--relaxed"}, [] {
    const Gpu npu;
    const Bytes share = static_cast<Bytes>(sysconf(_SC_PHYS_PAGES)) * getpagesize() / 100;
    npu.free(npu.allocate(Kind::device, std::min(share / 2, 1 * GiB)));
    void* block = nullptr;
    EXPECT_EQ(npu.try_allocate(Kind::device, share + MiB, &block), ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
  });
  EXPECT_EQ(run.ids(), Words{"over-budget"}) << run;
}

TEST_P(Npu, LosesNothingWhenAContextIsDestroyedWithLiveBlocks) {
  EXPECT_SILENT(on_npu({}, [] {
    // The second round gets the same addresses.
    for (int round = 0; round < 2; ++round) {
      Gpu npu;
      for (const Kind kind : all_kinds) npu.allocate(kind, 256);
      npu.destroy_context();
      EXPECT_EQ(npu.counters().allocations_live, 0U);
      EXPECT_EQ(npu.stats().held_bytes, 0U);
    }
  }));
}

TEST_P(Npu, StillHasLeaksAtExitAndBadFrees) {
  const Outcome run = on_npu({}, [] {
    const Gpu npu;
    auto* destroyed = npu.new_context();
    void* gone = npu.allocate(Kind::device, 256, {.context = destroyed});
    EXPECT_OK(zeContextDestroy(destroyed));
    EXPECT_EQ(zeMemFree(npu.context, gone), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    npu.allocate(Kind::host, 256, {.context = npu.new_context()});
  });
  EXPECT_EQ(run.ids(), (Words{"double-free", "leak"})) << run;
}

TEST(NpuInFullMode, HasRedZones) {
  const Outcome run =
      in_child({.flags = {"--check=full", "--guard=off"}, .env = {{"ZEMEM_SIM_NPU", "on"}}}, [] {
        const Gpu npu;
        // Its red zone needs a page more.
        auto* block = static_cast<char*>(npu.allocate(Kind::host, 4 * KiB));
        block[4 * KiB] = 1;
        npu.free(block);
      });
  EXPECT_EQ(run.ids(), Words{"overrun"}) << run;
}

TEST(NoTotal, LeavesAGpuItsPoolsAndItsBudget) {
  const Environment no_total{{"ZEMEM_SIM_TOTAL", "0"}, {"ZEMEM_SIM_OVERCOMMIT", "on"}};
  EXPECT_SILENT(in_child({.flags = {"--budget=90%"}, .env = no_total}, [] {
    const Gpu gpu;
    void* block = gpu.allocate(Kind::device, 256);
    EXPECT_TRUE(gpu.in_slab(block));
    gpu.free(block);
  }));
}

}  // namespace
}  // namespace zemem::test
