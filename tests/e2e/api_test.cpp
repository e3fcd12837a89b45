// The functions of zemem/zemem.h.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

template <typename Pointer>
Pointer function_named(const Gpu& gpu, const char* name) {
  return gpu.extension<std::remove_pointer_t<Pointer>>(name);
}

TEST(Api, FillsOnlyAsMuchOfTheStatisticsAsTheCallerHas) {
  EXPECT_SILENT(in_child({.model = "tgllp"}, [] {
    const Gpu gpu;
    const auto get_stats = function_named<zemem_pfnGetStats_t>(gpu, "zememGetStats");
    const std::array blocks{gpu.allocate(Kind::device, 100), gpu.allocate(Kind::host, 1 * MiB)};

    zemem_stats_t older{.size = offsetof(zemem_stats_t, held_bytes), .held_bytes = 77};
    EXPECT_OK(get_stats(gpu.device, &older));
    EXPECT_EQ(older.requested_bytes, 100U);
    EXPECT_EQ(older.held_bytes, 77U);

    std::array<zemem_stats_t, 2> newer{{{.size = sizeof newer}, {.size = 77}}};
    EXPECT_OK(get_stats(nullptr, newer.data()));
    EXPECT_EQ(newer[0].size, sizeof(zemem_stats_t));
    EXPECT_EQ(newer[0].held_bytes, 3 * MiB);
    EXPECT_EQ(newer[1].size, 77U);
    for (void* block : blocks) gpu.free(block);
  }));
}

TEST(Api, WouldFitAgreesWithTheAllocationThatFollows) {
  in_child({.flags = {"--budget=6MiB"}, .env = {{"ZEMEM_SIM_MAX_ALLOC_SIZE", "4MiB"}}}, [] {
    const Gpu gpu;
    const auto would_fit = function_named<zemem_pfnWouldFit_t>(gpu, "zememWouldFit");
    gpu.free(gpu.allocate(Kind::device, 64));
    std::string answers;
    for (const Bytes size : {4 * MiB + 1, Bytes{64}, 4 * MiB, 1 * MiB, Bytes{64}}) {
      ze_bool_t fits = 2;
      EXPECT_OK(would_fit(gpu.device, size, &fits));
      void* block = nullptr;
      EXPECT_EQ(fits, gpu.try_allocate(Kind::device, size, &block) == ZE_RESULT_SUCCESS) << size;
      answers += fits != 0 ? 'y' : 'n';
    }
    EXPECT_EQ(answers, "nyyny");
  });
}

TEST(Api, AScopeMeasuresUntilItEndsAndRefusesBadArguments) {
  EXPECT_SILENT(in_child({.flags = {"--check=full"}}, [] {
    Gpu gpu;
    const auto begin = function_named<zemem_pfnScopeBegin_t>(gpu, "zememScopeBegin");
    const auto end = function_named<zemem_pfnScopeEnd_t>(gpu, "zememScopeEnd");
    const auto get_stats = function_named<zemem_pfnScopeGetStats_t>(gpu, "zememScopeGetStats");
    const auto get_sites = function_named<zemem_pfnScopeGetSites_t>(gpu, "zememScopeGetSites");
    const auto add_bytes = [](const zemem_site_t* site, void* sum) {
      *static_cast<std::uint64_t*>(sum) += site->bytes;
    };
    zemem_scope_t scope = 0;
    EXPECT_EQ(begin(nullptr), ZE_RESULT_ERROR_INVALID_NULL_POINTER);
    EXPECT_OK(begin(&scope));
    gpu.free(gpu.allocate(Kind::shared, 700));

    zemem_scope_stats_t older{offsetof(zemem_scope_stats_t, sees_every_block), 0, 77};
    EXPECT_OK(get_stats(scope, &older));
    EXPECT_EQ(older.peak_bytes, 700U);
    EXPECT_EQ(older.sees_every_block, 77);
    std::uint64_t bytes = 0;
    EXPECT_OK(get_sites(scope, ZEMEM_MOMENT_NOW, add_bytes, &bytes));
    EXPECT_EQ(bytes, 0U);
    EXPECT_OK(get_sites(scope, ZEMEM_MOMENT_PEAK, add_bytes, &bytes));
    EXPECT_EQ(bytes, 700U);
    EXPECT_EQ(get_sites(scope, ZEMEM_MOMENT_NOW, nullptr, nullptr), ZE_RESULT_ERROR_INVALID_NULL_POINTER);

    EXPECT_OK(end(scope));
    EXPECT_EQ(end(scope), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(get_stats(scope, &older), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(get_sites(scope, ZEMEM_MOMENT_NOW, add_bytes, &bytes), ZE_RESULT_ERROR_INVALID_ARGUMENT);
  }));
}

TEST(Api, WritesAReportNowOrSaysWhyNot) {
  in_child({}, [] {
    const Gpu gpu;
    const auto write_report = function_named<zemem_pfnWriteReport_t>(gpu, "zememWriteReport");
    EXPECT_EQ(write_report(nullptr), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(write_report(scratch("no/now.json").c_str()), ZE_RESULT_ERROR_NOT_AVAILABLE);
    EXPECT_OK(write_report(scratch("now.json").c_str()));
    EXPECT_HAS(read_file(scratch("now.json")), R"("reason":"request")");
  });
}

}  // namespace
}  // namespace zemem::test
