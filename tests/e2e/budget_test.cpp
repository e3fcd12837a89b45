// Limits that the user sets: --budget, --max-allocations, --fail-at and --reported-max.
#include <barrier>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

// Suite label: threads
TEST(Budget, RefusesTheOvercommitThatIsOtherwiseOnlyWarnedOf) {
  for (const char* model : {"host", "pvc"}) {
    const auto run = [&](const std::string& budget, ze_result_t expected) {
      const Environment lenient{{"ZEMEM_SIM_OVERCOMMIT", "1"}, {"ZEMEM_SIM_TOTAL", "1GiB"}};
      return in_child({.flags = {"--budget=" + budget}, .model = model, .env = lenient}, [&] {
        const Gpu gpu;
        const Bytes size = gpu.total_memory() / 100 * 53;
        void* first = gpu.allocate(Kind::device, size);
        for (int round = 0; round < 2; ++round) {
          void* second = nullptr;
          EXPECT_EQ(MARKED("second", gpu.try_allocate(Kind::device, size, &second)), expected);
          if (second != nullptr) gpu.free(second);
        }
        gpu.free(first);
      });
    };
    const Outcome unbounded = run("none", ZE_RESULT_SUCCESS);
    EXPECT_EQ(unbounded.ids(), Words{"overcommit"}) << unbounded;
    EXPECT_STACK(unbounded, "overcommit", "at", "second");
    EXPECT_EQ(run("90%", ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY).ids(), Words{"over-budget"});
  }
}

// Eight threads take blocks until each is refused. Gives how many they got in all.
std::size_t exhaust(const Gpu& gpu, Bytes size) {
  std::atomic<std::size_t> granted{0};
  std::barrier all_refused(8);
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      std::vector<void*> blocks;
      for (void* block = nullptr; gpu.try_allocate(Kind::device, size, &block) == ZE_RESULT_SUCCESS;)
        blocks.push_back(block);
      granted += blocks.size();
      all_refused.arrive_and_wait();
      for (void* block : blocks) gpu.free(block);
    });
  }
  threads.clear();
  return granted;
}

TEST(Budget, HoldsExactlyUnderThreadsAndCountsSlabs) {
  const Outcome run = in_child({.flags = {"--budget=9MiB"}}, [] {
    const Gpu gpu;
    EXPECT_EQ(exhaust(gpu, 1 * MiB), 9U);
    EXPECT_EQ(exhaust(gpu, 32 * KiB), 9U * 32);
    EXPECT_EQ(gpu.counters().bytes_peak, 9 * MiB);
  });
  EXPECT_HAS(run.finding("over-budget").text, "budget is 9437184 bytes");
}

TEST(Budget, OfAllocationsHoldsExactlyUnderThreads) {
  const Outcome run = in_child({.flags = {"--max-allocations=5"}}, [] {
    const Gpu gpu;
    EXPECT_EQ(exhaust(gpu, 32 * KiB), 5U * 64);
    EXPECT_EQ(exhaust(gpu, 1 * MiB), 5U);
    EXPECT_EQ(gpu.counters().allocations_peak, 5U);
  });
  EXPECT_HAS(run.finding("over-budget").text, "--max-allocations is 5");
}

TEST(Budget, RefusesNothingThatFitsOnceIdleMemoryIsReleased) {
  const auto program = [] {
    const Gpu gpu;
    gpu.free(gpu.allocate(Kind::device, 256));
    gpu.free(gpu.allocate(Kind::shared, 256));
    gpu.free(gpu.allocate(Kind::device, 4 * MiB));
  };
  EXPECT_SILENT(in_child({.flags = {"--budget=4MiB"}}, program));
  EXPECT_SILENT(in_child({.flags = {"--budget=4MiB", "--check=full"}}, program));
  EXPECT_SILENT(in_child({.flags = {"--max-allocations=1"}}, program));
  EXPECT_SILENT(in_child({.env = {{"ZEMEM_SIM_TOTAL", "4MiB"}}}, program));
}

TEST(Budget, IsForEachDeviceAndLeavesHostMemoryOut) {
  const Outcome run = in_child({.flags = {"--budget=4MiB"}, .env = {{"ZEMEM_SIM_DEVICES", "2"}}}, [] {
    const Gpu gpu;
    const std::array blocks{gpu.allocate(Kind::device, 4 * MiB), gpu.allocate(Kind::host, 8 * MiB),
                            gpu.allocate(Kind::shared, 4 * MiB, {.device = gpu.devices.at(1)})};
    void* more = nullptr;
    EXPECT_EQ(gpu.try_allocate(Kind::shared, 1, &more), ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    for (void* block : blocks) gpu.free(block);
  });
  EXPECT_EQ(run.ids(), Words{"over-budget"}) << run;
}

TEST(FailAt, FailsOnlyTheApplicationsNthAllocation) {
  for (const Kind kind : all_kinds) {
    const Outcome run = in_child({.flags = {"--fail-at=3"}, .model = "tgllp"}, [&] {
      const Gpu gpu;
      for (int call = 1; call <= 2; ++call) gpu.free(gpu.allocate(kind, 64));
      void* block = nullptr;
      EXPECT_EQ(gpu.try_allocate(kind, 64, &block), kind == Kind::host
                                                        ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
                                                        : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
      gpu.free(gpu.allocate(kind, 64));
    });
    EXPECT_EQ(run.ids(), Words{"injected"}) << run;
  }
}

TEST(ReportedMax, IsTheDriversUnlessAskedFor) {
  const auto expect_reported = [](const Words& flags, Bytes expected) {
    EXPECT_SILENT(in_child({.flags = flags, .model = "tgllp"}, [&] {
      const Gpu gpu;
      EXPECT_EQ(gpu.device_properties().maxMemAllocSize, expected);
      gpu.free(gpu.allocate(Kind::device, 2 * MiB));
    }));
  };
  expect_reported({"--relaxed", "--budget=1GiB"}, default_max_alloc);
  expect_reported({"--reported-max=usable"}, default_max_alloc);
  expect_reported({"--reported-max=usable", "--budget=1GiB"}, 1 * GiB);
  expect_reported({"--reported-max=usable", "--relaxed"}, 13743894528);
  expect_reported({"--reported-max=usable", "--relaxed", "--budget=50%"}, 13743894528 / 2);
  expect_reported({"--reported-max=1MiB"}, 1 * MiB);
}

}  // namespace
}  // namespace zemem::test
