// The layer's side of --kernel-checks, and blocks that are carved from larger ones. These use the simulator's
// built-in kernels; compiled ones are in tests/kernels.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

const Options with_bounds{.flags = {"--check=full"}};

struct Carver {
  explicit Carver(const Gpu& gpu)
      : carve(gpu.extension<std::remove_pointer_t<zemem_pfnBlockAlloc_t>>("zememBlockAlloc")),
        release(gpu.extension<std::remove_pointer_t<zemem_pfnBlockFree_t>>("zememBlockFree")) {}

  zemem_pfnBlockAlloc_t carve;
  zemem_pfnBlockFree_t release;
};

// It runs once `start` is signalled.
void store_later(Gpu& gpu, ze_command_list_handle_t list, ze_event_handle_t start, void* pointer,
                 std::int64_t at) {
  auto* kernel = gpu.new_kernel("store");
  aim_store(kernel, pointer, at, 1);
  REQUIRE_ZE(zeCommandListAppendLaunchKernel(list, kernel, &one_group, nullptr, 1, &start));
}

void run_to_end(Gpu& gpu, ze_command_list_handle_t list, ze_event_handle_t start) {
  auto* done = gpu.new_event();
  REQUIRE_ZE(zeCommandListAppendBarrier(list, done, 0, nullptr));
  REQUIRE_ZE(zeEventHostSignal(start));
  REQUIRE_ZE(zeEventHostSynchronize(done, UINT64_MAX));
}

TEST(KernelChecks, AreExactAtBothEndsWithOrWithoutGuardsAndFullMode) {
  for (const Words& flags : {Words{"--check=full"}, Words{"--check=full", "--guard=off"},
                             Words{"--kernel-checks=bounds"}, Words{"--kernel-checks=All", "--guard=off"}}) {
    const Outcome run = in_child({.flags = flags}, [] {
      Gpu gpu;
      void* block = MARKED("allocation", gpu.allocate(Kind::device, 41));
      for (const std::int64_t inside : {0, 40}) EXPECT_OK(gpu.store(block, inside, 1));
      EXPECT_OK(gpu.store(offset(block, 41), -1, 1));
      EXPECT_OK(gpu.store(offset(block, -4), 4, 1));
      EXPECT_OK(MARKED("launch", gpu.store(block, 41, 1)));
      gpu.free(block);
      block = gpu.allocate(Kind::shared, 41);
      EXPECT_OK(gpu.store(block, -1, 1));
      gpu.free(block);
    });
    ASSERT_EQ(run.ids(), (Words{"out-of-bounds", "out-of-bounds"})) << run;
    EXPECT_HAS(
        run.err,
        "kernel store writes 1 byte at offset 41 of a 41-byte device block on device 0, in work item 0\n");
    EXPECT_HAS(run.err, "at offset -1 of a 41-byte shared block");
    EXPECT_STACK(run, "out-of-bounds", "launched at", "launch");
    EXPECT_STACK(run, "out-of-bounds", "allocated at", "allocation");
  }
}

TEST(KernelChecks, BlameThePointersOwnBlockAndLeaveTheOtherAlone) {
  const Outcome run = in_child(with_bounds, [] {
    Gpu gpu;
    void* own = gpu.allocate(Kind::device, 100);
    void* other = gpu.allocate(Kind::device, 200);
    gpu.fill(other, 0, 200);
    EXPECT_OK(gpu.store(own, static_cast<std::int64_t>(address_of(other) - address_of(own)), 1));
    EXPECT_EQ(gpu.read(other, 200), Data(200));
    for (void* block : {own, other}) gpu.free(block);
  });
  EXPECT_EQ(run.ids(), Words{"out-of-bounds"}) << run;
  EXPECT_HAS(run.err, "of a 100-byte device block");
  EXPECT_FALSE(run.says("32-bit")) << run;
}

TEST(KernelChecks, PointOutAnIndexThatHasWrappedRound) {
  const Outcome run = in_child(with_bounds, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 100);
    EXPECT_OK(gpu.store(block, UINT32_MAX, 1));
    gpu.free(block);
    block = gpu.allocate(Kind::device, 3 * GiB);
    EXPECT_OK(gpu.store(block, INT32_MIN + 5, 1));
    gpu.free(block);
  });
  EXPECT_HAS(run.err, "32-bit overflow: without it, the offset would be -1.");
  EXPECT_HAS(run.err, "32-bit overflow: without it, the offset would be 2147483653.");
}

TEST(KernelChecks, CallABlockFreedOnlyOnceTheWorkAtItsFreeHasEnded) {
  const Outcome run = in_child(with_bounds, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 256);
    auto* list = gpu.new_immediate_list();
    auto* start = gpu.new_event();
    store_later(gpu, list, start, block, 1);
    EXPECT_OK(MARKED("free", gpu.free_ext(block, deferred_free)));
    run_to_end(gpu, list, start);
    EXPECT_OK(gpu.store(block, 2, 1));
  });
  EXPECT_EQ(run.ids(), (Words{"stale-argument", "use-after-free"})) << run;
  EXPECT_HAS(run.err, "writes 1 byte at offset 2 of a freed 256-byte device block");
  EXPECT_STACK(run, "use-after-free", "freed at", "free");
}

TEST(KernelChecks, GiveADeviceBlockTheAlignmentOfAPooledOne) {
  EXPECT_SILENT(in_child(with_bounds, [] {
    const Gpu gpu;
    for (const Bytes size : {1, 100, 4000, 70001}) {
      void* block = gpu.allocate(Kind::device, size, {.alignment = 64});
      EXPECT_EQ(address_of(block) % 512, 0U) << size;
      gpu.free(block);
    }
  }));
}

TEST(KernelChecks, RefuseACheckThatDoesNotExist) {
  for (const auto& [value, complaint] : {std::pair{"bounds, races", "not a list of known checks"},
                                         {"bonds", "not a list of known checks"},
                                         {",", "names no check"}}) {
    const Outcome run =
        run_program({zemem_command(), "run", std::string("--kernel-checks=") + value, "--", "true"});
    EXPECT_EQ(run.status, 2);
    EXPECT_HAS(run.err, complaint);
  }
}

TEST(KernelChecks, SayOnceThatARealDriverHasNoneIfTheyWereAskedFor) {
  const auto body = [] {
    Gpu gpu;
    auto* kernel = gpu.new_kernel("any", gpu.new_module("", spirv_with_kernel("any")));
    auto* list = gpu.new_list();
    for (int repeat = 0; repeat < 2; ++repeat)
      EXPECT_OK(zeCommandListAppendLaunchKernel(list, kernel, &one_group, nullptr, 0, nullptr));
  };
  EXPECT_EQ(in_child({.flags = {"--kernel-checks=all"}, .model = "tgllp"}, body).err,
            "zemem: Kernels' own accesses are checked only on zemem's own simulator\n");
}

TEST(CarvedBlocks, HoldAFillWithBasicChecksAndLetItRun) {
  const Outcome run = in_child({}, [] {
    Gpu gpu;
    void* outer = gpu.allocate(Kind::device, 1024);
    EXPECT_OK(Carver(gpu).carve(outer, 8, nullptr));
    gpu.fill(outer, 7, 9);
    EXPECT_EQ(gpu.read(offset(outer, 8), 1), Data{7});
    gpu.free(outer);
  });
  EXPECT_EQ(run.ids(), Words{"out-of-bounds"}) << run;
  EXPECT_HAS(run.err, "writes 9 bytes at offset 0 of a 8-byte inner block: 1 byte past its end");
}

TEST(CarvedBlocks, HoldKernelsAndCopiesAndGiveThemTheirName) {
  const Outcome run = in_child(with_bounds, [] {
    Gpu gpu;
    const Carver pool(gpu);
    void* outer = gpu.allocate(Kind::device, 1024);
    void* inner = offset(outer, 128);
    EXPECT_OK(MARKED("carving", pool.carve(inner, 100, "q\x1b")));
    gpu.fill(outer, 0, 1024);
    gpu.write(inner, Data(100));
    EXPECT_OK(gpu.store(inner, 99, 1));
    EXPECT_OK(gpu.store(outer, 1023, 1));
    std::fputs("so far so good\n", stderr);
    EXPECT_OK(gpu.store(inner, 100, 1));
    MARKED("copy", gpu.read(offset(inner, 4), 100));
    EXPECT_OK(pool.release(inner));
    EXPECT_OK(gpu.store(inner, 100, 1));
    gpu.read(inner, 200);
    gpu.free(outer);
  });
  EXPECT_TRUE(run.err.starts_with("so far so good\n")) << run;
  ASSERT_EQ(run.ids(), (Words{"out-of-bounds", "out-of-bounds"})) << run;
  EXPECT_FALSE(run.says("\x1b") || run.says("times in all")) << run;
  const std::vector<Finding> findings = run.findings();
  EXPECT_HAS(findings[0].text, "writes 1 byte at offset 100 of the 100-byte block \"q");
  EXPECT_HAS(findings[1].text, "reads 100 bytes at offset 4 of the 100-byte block \"q");
  EXPECT_TRUE(findings[1].stack_has("at", run.place("copy"))) << run;
  for (const Finding& finding : findings) {
    EXPECT_HAS(finding.text, "It lies at offset 128 of a 1024-byte device block");
    EXPECT_TRUE(finding.stack_has("allocated at", run.place("carving"))) << run;
  }
}

TEST(CarvedBlocks, RefuseABadRangeAndEndWithTheirOuterBlock) {
  EXPECT_SILENT(in_child({}, [] {
    Gpu gpu;
    const Carver pool(gpu);
    // The first is in a slab and the second goes into the cache. Both have a fast path for their free.
    for (const Bytes size : {1 * KiB, 1 * MiB}) {
      void* outer = gpu.allocate(Kind::device, size);
      int on_stack = 0;
      EXPECT_EQ(pool.carve(&on_stack, 4, "a"), ZE_RESULT_ERROR_INVALID_ARGUMENT);
      EXPECT_EQ(pool.carve(offset(outer, 8), size - 7, "a"), ZE_RESULT_ERROR_INVALID_ARGUMENT);
      EXPECT_EQ(pool.carve(outer, SIZE_MAX, "a"), ZE_RESULT_ERROR_INVALID_ARGUMENT);
      EXPECT_EQ(pool.carve(outer, 0, "a"), ZE_RESULT_ERROR_INVALID_SIZE);
      EXPECT_EQ(pool.carve(nullptr, 4, "a"), ZE_RESULT_ERROR_INVALID_NULL_POINTER);
      EXPECT_OK(pool.carve(offset(outer, 8), 8, nullptr));
      EXPECT_EQ(pool.carve(outer, 9, "a"), ZE_RESULT_ERROR_OVERLAPPING_REGIONS);
      EXPECT_EQ(pool.release(offset(outer, 9)), ZE_RESULT_ERROR_INVALID_ARGUMENT);
      gpu.read(outer, 100);
      gpu.free(outer);
      EXPECT_EQ(pool.release(offset(outer, 8)), ZE_RESULT_ERROR_INVALID_ARGUMENT);
      EXPECT_EQ(pool.carve(outer, 4, "a"), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    }
  }));
}

// A pool that follows the order of a queue hands memory out again while earlier kernels still wait.
TEST(CarvedBlocks, HoldAKernelAsTheyWereAtItsLaunch) {
  const Outcome run = in_child(with_bounds, [] {
    Gpu gpu;
    const Carver pool(gpu);
    void* outer = gpu.allocate(Kind::device, 1024);
    auto* list = gpu.new_in_order_immediate_list();
    auto* start = gpu.new_event();
    store_later(gpu, list, start, outer, 1000);
    EXPECT_OK(pool.carve(outer, 500, "first"));
    store_later(gpu, list, start, outer, 499);
    store_later(gpu, list, start, outer, 500);
    EXPECT_OK(pool.release(outer));
    EXPECT_OK(pool.carve(outer, 16, "second"));
    store_later(gpu, list, start, outer, 16);
    run_to_end(gpu, list, start);
    gpu.free(outer);
  });
  EXPECT_EQ(run.ids(), (Words{"out-of-bounds", "out-of-bounds"})) << run;
  EXPECT_HAS(run.err, "at offset 500 of the 500-byte block \"first\"");
  EXPECT_HAS(run.err, "at offset 16 of the 16-byte block \"second\"");
  EXPECT_FALSE(run.says("times in all")) << run;
}

TEST(CarvedBlocks, ThatTouchAllowAPointerToTheEndOfTheFirst) {
  const Outcome run = in_child(with_bounds, [] {
    Gpu gpu;
    const Carver pool(gpu);
    void* outer = gpu.allocate(Kind::device, 1024);
    EXPECT_OK(pool.carve(outer, 64, "first"));
    EXPECT_OK(pool.carve(offset(outer, 64), 32, "second"));
    EXPECT_OK(gpu.store(offset(outer, 64), -1, 1));
    EXPECT_OK(gpu.store(offset(outer, 64), 32, 1));
    gpu.free(outer);
  });
  EXPECT_EQ(run.ids(), Words{"out-of-bounds"}) << run;
  EXPECT_HAS(run.err, "at offset 32 of the 32-byte block \"second\"");
}

}  // namespace
}  // namespace zemem::test
