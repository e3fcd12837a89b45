// The checks that are always on, beyond the planted bugs, and what findings do to a run.
#include <csignal>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

void free_twice() {
  const Gpu gpu;
  void* block = gpu.allocate(Kind::device, 64);
  gpu.free(block);
  MARKED("second free", zeMemFree(gpu.context, block));
}

TEST(Overlap, OfAnUnpooledBlockIsReportedWithBothPlaces) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_OVERLAP_AT", "2"}}}, [] {
    const Gpu gpu;
    MARKED("live", gpu.allocate(Kind::device, 4 * MiB));
    MARKED("new", gpu.allocate(Kind::device, 1 * MiB));
  });
  EXPECT_EQ(run.finding("overlap").severity, "error") << run;
  EXPECT_STACK(run, "overlap", "at", "new");
  EXPECT_STACK(run, "overlap", "allocated at", "live");
}

TEST(Overlap, OfASlabKeepsItOutOfUse) {
  const Outcome run = in_child({.env = {{"ZEMEM_SIM_OVERLAP_AT", "2"}}}, [] {
    const Gpu gpu;
    void* large = gpu.allocate(Kind::device, 8 * MiB);
    void* small = gpu.allocate(Kind::device, 64);
    EXPECT_FALSE((Range{address_of(large), 8 * MiB}.contains(address_of(small))));
    gpu.free(small);
    gpu.free(large);
  });
  EXPECT_EQ(run.ids(), Words{"overlap"}) << run;
}

TEST(Ranges, AWritePastTheEndChangesNothingAndAReadGoesOn) {
  const Outcome run = in_child({}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 100);
    gpu.write(block, pattern(100, 1));
    EXPECT_EQ(append_fill(gpu.list(), offset(block, 1), 100), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    Data read = gpu.read(block, 101);
    read.pop_back();
    EXPECT_EQ(read, pattern(100, 1));
    gpu.free(block);
  });
  EXPECT_EQ(run.ids(), (Words{"out-of-bounds", "out-of-bounds"})) << run;
  EXPECT_HAS(run.err, "writes 100 bytes at offset 1");
  EXPECT_HAS(run.err, "reads 101 bytes at offset 0");
}

// A matrix of four rows, 16 bytes apart, whose last row ends after 12.
ze_result_t copy_columns(Gpu& gpu, void* matrix, std::uint32_t to, std::uint32_t from, std::uint32_t width) {
  const ze_copy_region_t target{to, 0, 0, width, 4, 1};
  const ze_copy_region_t source{from, 0, 0, width, 4, 1};
  return zeCommandListAppendMemoryCopyRegion(gpu.list(), matrix, &target, 16, 0, matrix, &source, 16, 0,
                                             nullptr, 0, nullptr);
}

TEST(Ranges, RegionsAreCheckedRowByRow) {
  const auto run = [](std::uint32_t to, std::uint32_t width, ze_result_t expected) {
    return in_child({}, [=] {
      Gpu gpu;
      void* matrix = gpu.allocate(Kind::device, 3 * 16 + 12);
      EXPECT_EQ(copy_columns(gpu, matrix, to, 0, width), expected);
      gpu.free(matrix);
    });
  };
  EXPECT_SILENT(run(6, 6, ZE_RESULT_SUCCESS));
  EXPECT_EQ(run(5, 6, ZE_RESULT_SUCCESS).ids(), Words{"copy-overlap"});
  EXPECT_EQ(run(7, 6, ZE_RESULT_ERROR_INVALID_ARGUMENT).ids(), Words{"out-of-bounds"});
}

TEST(Ranges, PrefetchesBarriersAndEmptyCopiesAreNotChecked) {
  EXPECT_SILENT(in_child({}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::shared, 100);
    const std::size_t too_many = 200;
    const void* start = block;
    EXPECT_OK(zeCommandListAppendMemoryPrefetch(gpu.list(), block, too_many));
    EXPECT_OK(zeCommandListAppendMemoryRangesBarrier(gpu.list(), 1, &too_many, &start, nullptr, 0, nullptr));
    EXPECT_OK(append_copy(gpu.list(), offset(block, 100), offset(block, 100), 0));
    gpu.free(block);
  }));
}

TEST(Ranges, AreCheckedInTheNewerFormsOfCopyAndFill) {
  SKIP_WITHOUT(newer::copy_with_parameters);
  const Outcome run = in_child({}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 100);
    const Data data(101);
    EXPECT_EQ(newer::copy_with_parameters(gpu.list(), block, data.data(), 101, nullptr, nullptr, 0, nullptr),
              ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(
        newer::fill_with_parameters(gpu.list(), block, data.data(), 1, 101, nullptr, nullptr, 0, nullptr),
        ZE_RESULT_ERROR_INVALID_ARGUMENT);
    gpu.free(block);
  });
  EXPECT_EQ(run.ids(), (Words{"out-of-bounds", "out-of-bounds"})) << run;
}

TEST(ChecksOff, ReportNoLeakButStillProtectThePool) {
  const Outcome run = in_child({.flags = {"--check=off"}}, [] {
    Gpu gpu;
    void* block = gpu.allocate(Kind::device, 100);
    EXPECT_OK(append_fill(gpu.list(), block, 101));
    EXPECT_EQ(append_fill(gpu.list(), block, 513), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(zeMemFree(gpu.context, offset(block, 8)), ZE_RESULT_ERROR_INVALID_ARGUMENT);
  });
  EXPECT_EQ(run.ids(), (Words{"out-of-bounds", "interior-free"})) << run;
}

TEST(Findings, FromOnePlaceArePrintedOnceAndCounted) {
  const Outcome run = in_child({}, [] {
    for (int round = 0; round < 50; ++round) free_twice();
  });
  EXPECT_EQ(run.ids(), Words{"double-free"}) << run;
  EXPECT_HAS(run.err, "double-free was found 50 times");
}

TEST(Findings, ALeakIsAWarningInBasicModeAndIsReportedOnce) {
  const auto leak = [] { Gpu().allocate(Kind::device, 64); };
  const Outcome basic = in_child({.flags = {"--error-exitcode=9"}}, leak);
  EXPECT_EQ(basic.ids(), Words{"leak"}) << basic;
  EXPECT_EQ(basic.finding("leak").severity, "warning");
  const Outcome full = in_child({.flags = {"--error-exitcode=9", "--check=full"}, .status = 9}, leak);
  EXPECT_EQ(full.finding("leak").severity, "error");
}

TEST(ErrorExitcode, ReplacesOnlyAStatusOf0AndFlushesOutput) {
  const Outcome replaced = in_child({.flags = {"--error-exitcode=9"}, .status = 9}, [] {
    free_twice();
    std::printf("no line break");
  });
  EXPECT_EQ(replaced.out, "no line break");
  in_child({.flags = {"--error-exitcode=9"}, .status = 3}, [] {
    free_twice();
    std::exit(3);
  });
  in_child({.status = 0}, free_twice);
}

TEST(AbortOnError, AbortsInTheCallAndNotForAFailure) {
  const Outcome run = in_child({.flags = {"--abort-on-error"}, .status = 128 + SIGABRT}, [] {
    void* block = nullptr;
    EXPECT_NE(Gpu().try_allocate(Kind::device, 8 * GiB, &block), ZE_RESULT_SUCCESS);
    free_twice();
    ADD_FAILURE() << "the call returned";
  });
  EXPECT_EQ(run.ids(), (Words{"over-max-alloc", "double-free"})) << run;
}

TEST(Suppressions, SilenceAFindingAndItsExitStatus) {
  const auto run = [](const std::string& rules, int status) {
    const std::string path = scratch("rules" + std::to_string(std::hash<std::string>{}(rules)));
    write_file(path, rules);
    return in_child({.flags = {"--suppressions", path, "--error-exitcode=9"}, .status = status}, free_twice);
  };
  EXPECT_SILENT(run("# by function\r\n\r\n Double-Free : free_twice \r\n", 0));
  EXPECT_SILENT(run("double-free:basic_checks_*.cpp", 0));
  EXPECT_SILENT(run("*:zemem_e2e", 0));
  EXPECT_EQ(run("double-free:elsewhere\nleak:*\n", 9).ids(), Words{"double-free"});
}

[[gnu::noinline]] void record_a_fill(ze_command_list_handle_t list, void* block) {
  EXPECT_OK(append_fill(list, block, 64));
}

TEST(Suppressions, AlsoMatchWhereACommandWasRecorded) {
  const auto ids = [](const std::string& function) {
    write_file(scratch(function), "use-after-free:*" + function);
    const auto run_after_free = [] {
      Gpu gpu;
      void* block = gpu.allocate(Kind::device, 64);
      auto* list = gpu.new_list();
      record_a_fill(list, block);
      gpu.free(block);
      gpu.execute(list);
    };
    return in_child({.flags = {"--check=full", "--suppressions", scratch(function)}}, run_after_free).ids();
  };
  EXPECT_EQ(ids("record_a_fill"), Words{});
  EXPECT_EQ(ids("elsewhere"), Words{"use-after-free"});
}

TEST(Log, AtInfoGivesTheLimitAndASummary) {
  const Outcome run = in_child({.flags = {"--log-level=info"}, .model = "tgllp"}, [] {
    const Gpu gpu;
    for (const Bytes size : {1 * KiB, 1 * KiB, 1 * KiB, 8 * MiB}) gpu.free(gpu.allocate(Kind::device, size));
  });
  EXPECT_HAS(run.err, "maxMemAllocSize 4294959104");
  EXPECT_HAS(run.err, "4 requests, 75% pooled, 2 driver allocations, peak requested 8 MiB, peak held 10 MiB");
  EXPECT_EQ(run.out, "");
}

TEST(Log, GoesToItsFileAndAtTraceHasEveryCall) {
  const Outcome run = in_child({.flags = {"--log-level=TRACE", "--log-file", scratch("log.%r")}}, free_twice);
  EXPECT_SILENT(run);
  const std::string log = read_file(scratch("log.0"));
  for (const char* part : {"zeMemAllocDevice: 64 bytes", "zeMemFree: 64 bytes", "error[double-free]"})
    EXPECT_HAS(log, part);
}

}  // namespace
}  // namespace zemem::test
