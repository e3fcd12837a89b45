// The order of copies and fills, which needs no kernel to be instrumented.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

using MissingWait = testing::TestWithParam<const char*>;
INSTANTIATE_TEST_SUITE_P(On, MissingWait, testing::Values("host", "tgllp"),
                         [](const auto& tested) { return std::string(tested.param); });

TEST_P(MissingWait, IsFoundBetweenAFillAndACopyWithNoBarrier) {
  for (const bool has_barrier : {false, true}) {
    const Outcome run = in_child({.flags = {"--kernel-checks=order"}, .model = GetParam()}, [&] {
      Gpu gpu;
      auto* block = static_cast<char*>(gpu.allocate(Kind::device, 256));
      auto* list = gpu.new_list();
      const char zero = 0;
      EXPECT_OK(zeCommandListAppendMemoryFill(list, block, &zero, 1, 64, nullptr, 0, nullptr));
      EXPECT_OK(zeCommandListAppendMemoryFill(list, block + 64, &zero, 1, 32, nullptr, 0, nullptr));
      if (has_barrier) REQUIRE_ZE(zeCommandListAppendBarrier(list, nullptr, 0, nullptr));
      EXPECT_OK(zeCommandListAppendMemoryCopy(list, block + 128, block + 80, 32, nullptr, 0, nullptr));
      EXPECT_OK(gpu.execute(list));
      gpu.free(block);
    });
    ASSERT_EQ(run.findings().size(), has_barrier ? 0U : 1U) << run;
    if (has_barrier) continue;
    EXPECT_HAS(run.err,
               "error[missing-wait]: a copy reads a 256-byte device block on device 0 that an unfinished "
               "fill writes\n"
               "  They meet at offset 80.\n");
    EXPECT_HAS(run.err, "fill submitted at ");
  }
}

// The copy waits for an event that a later command signals, and the host fills its source meanwhile.
TEST(MissingWaitBehindAnEvent, IsNotFoundWhereALaterCommandGivesTheOrder) {
  EXPECT_SILENT(in_child({.flags = {"--kernel-checks=order"}}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 64);
    Data source(64, 1);
    auto *ready = gpu.new_event(), *done = gpu.new_event();
    EXPECT_OK(
        zeCommandListAppendMemoryCopy(gpu.new_immediate_list(), block, source.data(), 32, done, 1, &ready));
    source[0] = 2;
    EXPECT_OK(
        zeCommandListAppendMemoryFill(gpu.new_immediate_list(), block, &source[1], 1, 64, ready, 0, nullptr));
    EXPECT_OK(zeEventHostSynchronize(done, UINT64_MAX));
    EXPECT_EQ(gpu.read(block, 2), (Data{2, 1}));
    gpu.free(block);
  }));
}

}  // namespace
}  // namespace zemem::test
