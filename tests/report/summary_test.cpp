// The terminal summary of one report, and of many.
#include <fmt/format.h>

#include "cli/report/merge.hpp"
#include "format/user_frame.hpp"
#include "report/support.hpp"

namespace zemem::report_tests {
namespace {

using Summary = InScratchFolder;

snapshot::Report refused_rank(std::int64_t rank) {
  snapshot::Report report = quiet_rank(rank, 100 * MiB);
  report.findings = {sample_report().findings[1]};
  report.findings[0].message = fmt::format("refused near {:#x}", 0x1000 * (rank + 1));
  return report;
}

TEST_F(Summary, PutsTheMostUsefulFirst) {
  const Outcome outcome = run({{save("r.json", sample_report())}});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(outcome.out, R"(./app --steps 9
  pid 4242 on node7; written at exit, after 2.500 s
  200 requests, 75% pooled; 51 driver allocations; 4 live blocks

Memory
               peak held  of limit     held  requested  budget  total  max alloc
  0: Test GPU    900 MiB       88%  514 MiB    512 MiB   1 GiB  2 GiB      1 GiB
  host           0 bytes         -  0 bytes    0 bytes

Findings: 1 failure, 1 warning

failure[over-budget]: zeMemAllocDevice of 256 MiB failed
  3 times; this is the first
  900 MiB of 1 GiB are held.
  at grow_cache (model.cpp:55)
    from main (main.cpp:12)
  Raise --budget.

warning[leak]: 512 MiB in 1 block is live at exit
  allocated at load_weights (model.cpp:88)
    from main (main.cpp:12)
  Free it.

Call sites: device 0 at its failure, after 1.250 s
  zeMemAllocDevice of 256 MiB failed
  896 MiB requested, 900 MiB held
      bytes  share  blocks
    512 MiB    57%       1  load_weights (model.cpp:88) < main (main.cpp:12)
    384 MiB    43%       1  make_scratch (model.cpp:120) < main (main.cpp:12)
  ~1.17 KiB    <1%      ~4  add_token (model.cpp:40) < main (main.cpp:12)

Call sites: device 0 at exit, after 2.500 s
  512 MiB requested, 514 MiB held
       bytes  share  blocks
     512 MiB   100%       1  load_weights (model.cpp:88) < main (main.cpp:12)
  ~900 bytes    <1%      ~3  add_token (model.cpp:40) < main (main.cpp:12)
  ~ marks an estimate. Pooled blocks are sampled (--sample-interval); --check=full counts each one.

Pools at the failure
                             slabs   held  requested  used  blocks
  device memory on device 0      1  2 MiB  900 bytes   <1%       3
)");
}

TEST(UserFrame, IsOutsideTheRuntimesAlsoWithoutDebugInformation) {
  const snapshot::Stack stack{{.library = "/opt/intel/libur_adapter_level_zero.so.0"},
                              {.library = "/opt/intel/libsycl.so.8"},
                              {.library = "/home/app"}};
  EXPECT_EQ(first_user_frame(stack, owners_of(stack)), 2U);
}

TEST_F(Summary, NamesASiteByTheProgramsOwnFrame) {
  snapshot::Report report = sample_report();
  report.stacks[0].insert(report.stacks[0].begin(),
                          {{"urUSMDeviceAlloc", "", 0, "/opt/libur.so", {16}},
                           {"malloc_device", "/opt/include/sycl/usm.hpp", 9, "/opt/app", {}}});
  EXPECT_THAT(run({{save("r.json", report)}}).out, HasSubstr("1  load_weights (model.cpp:88) < main"));
}

TEST_F(Summary, StaysShortAndKeepsAFailureAboveLeaks) {
  snapshot::Report report = sample_report();
  report.findings[0].severity = "error";
  report.findings.insert(report.findings.begin(), 499, report.findings[0]);
  const std::string out = run({{save("r.json", report)}}).out;
  EXPECT_LT(out.find("failure[over-budget]"), out.find("error[leak]"));
  EXPECT_THAT(out, HasSubstr("491 more, which --html lists: 491 leak"));
  EXPECT_LT(occurrences(out, "\n"), 100U);
}

TEST_F(Summary, KeepsNamesAsText) {
  const std::string file = save("r\x1b\xff.json", report_named("\x1b[2J\r\nforged\u009b\u202e{}"));
  const std::string other = save("other.json", quiet_rank(1, MiB));
  for (const Outcome& outcome : {run({{file, other}}), run({{file}, {}, "ff00ffff40000000"})}) {
    EXPECT_THAT(outcome.out, HasSubstr(R"(\x1b[2J\r\nforged)"));
    EXPECT_TRUE(std::ranges::all_of(outcome.out, [](char byte) {
      return byte == '\n' || (byte >= ' ' && byte <= '~');
    })) << outcome.out;
  }
}

// Test label: threads
TEST_F(Summary, ShowsTheRankWithAFailureOrElseTheFullest) {
  std::vector files{save("0", quiet_rank(0, 200 * MiB)), save("1", quiet_rank(1, 800 * MiB)),
                    save("3", quiet_rank(3, 300 * MiB))};
  EXPECT_THAT(run({files}).out, AllOf(HasSubstr("least 200 MiB, median 300 MiB, most 800 MiB"),
                                      HasSubstr("rank 1, pid"), HasSubstr("No report from rank 2")));
  files.push_back(save("2", refused_rank(2)));
  EXPECT_THAT(run({files}).out, AllOf(HasSubstr("rank 2, pid"), Not(HasSubstr("No report"))));
}

TEST_F(Summary, PutsANearlyFullRankAboveALeakAndKeepsHostMemoryOutOfItsPeak) {
  snapshot::Report leaky = quiet_rank(0, 10 * MiB);
  leaky.findings = {sample_report().findings[0]};
  leaky.findings[0].severity = "error";
  leaky.omitted_findings = {{"leak", "error", 199, 199, 199 * KiB}};
  leaky.host.usage.peak_held = leaky.totals.usage.peak_held = 8 * GiB;
  const std::string out = run({{save("0", leaky), save("1", quiet_rank(1, 963 * MiB))}}).out;
  EXPECT_THAT(out, AllOf(HasSubstr("rank 1, pid"), HasSubstr("most 963 MiB"),
                         testing::ContainsRegex("rank 0 +node7 +10 MiB +1% +514 MiB +8 GiB +200 errors"),
                         HasSubstr("leak was found at 199 more places (199 KiB)")));
}

TEST_F(Summary, ListsASharedFindingOnce) {
  std::vector<std::string> files;
  for (int rank = 0; rank < 1000; ++rank) {
    snapshot::Report report = rank == 500 ? quiet_rank(rank, MiB) : refused_rank(rank);
    if (rank == 7) report.findings[0].places[0].stack = 1;
    if (rank == 9) {
      // The same place under another index, from a copy of the program elsewhere.
      std::swap(report.stacks[0], report.stacks[4]);
      report.stacks[0][0].library = "/scratch/app";
      report.findings[0].places[0].stack = 0;
    }
    files.push_back(save(std::to_string(rank), report));
  }
  const std::string out = run({files}).out;
  EXPECT_EQ(occurrences(out, "failure[over-budget]"), 2U);
  EXPECT_THAT(out, HasSubstr("2994 times in ranks 0-6, 8-499, 501-999; shown for rank 0\n"));
  EXPECT_THAT(out, HasSubstr("3 times in rank 7\n  900 MiB of 1 GiB are held.\n  at make_scratch"));
  EXPECT_LT(occurrences(out, "\n"), 60U);
}

TEST_F(Summary, BoundsFindingsWithoutLosingAnotherSeverity) {
  cli::reports::Merge merge;
  snapshot::Report report = sample_report();
  report.findings.assign(600, report.findings[0]);
  for (std::uint32_t line = 1; line <= 3; ++line) {
    report.stacks[0][0].line = line;
    merge.add("leaky", report);
  }
  merge.add("refused", refused_rank(3));
  EXPECT_EQ(merge.findings().size(), 1001U);
  EXPECT_EQ(merge.findings().front()->first.id, "over-budget");
  EXPECT_EQ(merge.omitted_findings(), 800U);
  EXPECT_EQ(merge.stacks().stacks().size(), 3U);
}

TEST_F(Summary, NamesFilesWhereThereAreNoRanksAndCountsEachOnce) {
  const std::string one = save("one", sample_report());
  snapshot::Report other = sample_report();
  other.process.pid += 1;
  const std::string two = save("two", other);
  EXPECT_THAT(run({{one, two, path("./one")}}).out, HasSubstr(fmt::format("6 times in {}, {};", one, two)));
}

TEST_F(Summary, CountsAFindingOnceThatTwoReportsOfOneProcessHave) {
  snapshot::Report report = sample_report();
  report.omitted_findings = {{"leak", "warning", 7, 7, 0}};
  const std::string earlier = save("earlier", report);
  report.findings[1].count = 5;
  EXPECT_THAT(run({{earlier, save("later", report)}}).out,
              AllOf(HasSubstr("  5 times in"), HasSubstr("  1 time in"), HasSubstr("at 7 more places")));
}

TEST_F(Summary, CallsNoFailureTheLatestIfALaterOneIsKnown) {
  snapshot::Report report = sample_report();
  report.later_failure = {0, 90, 2, "over-budget", "zeMemAllocDevice of 3 MiB failed", report.stacks[3]};
  EXPECT_THAT(run({{save("r.json", report)}}).out,
              AllOf(testing::ContainsRegex(
                        "The latest failure, number 90 of device 0, .* 3 MiB failed\n  at add_token"),
                    HasSubstr("device 0 at its failure 1 of 90")));
}

// Test label: threads
TEST_F(Summary, GoesOnPastABadFile) {
  const Outcome outcome =
      run({{save("0", refused_rank(0)), save("1", "{\"format\""), save("2", refused_rank(2))}});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr(path("1") + " is cut short"), HasSubstr("left out 1 of 3 files")));
  EXPECT_THAT(outcome.out, HasSubstr("6 times in ranks 0, 2"));
}

}  // namespace
}  // namespace zemem::report_tests
