// Call sites by line, the choice of a memory and a moment, --folded, --diff and --watch.
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <thread>

#include "cli/report/parse.hpp"
#include "cli/report/watch.hpp"
#include "format/source_lines.hpp"
#include "report/support.hpp"

namespace zemem::report_tests {
namespace {

using Profiles = InScratchFolder;
using Diff = InScratchFolder;
using Watch = InScratchFolder;

const std::string format_1 = ZEMEM_REPORT_FIXTURES "/format-1.json";

TEST_F(Profiles, AddUpByLineAndNameTheLargestCallers) {
  std::vector<std::pair<std::vector<FunctionAndLine>, Bytes>> sites{{{{"single", 5}, {"main", 9}}, 40 * MiB}};
  for (std::uint32_t path = 1; path <= 5; ++path)
    sites.push_back({{{fmt::format("make<{}>", path), 20}, {"layer", 30}, {"main", path}}, 4 * MiB * path});
  EXPECT_THAT(run({{save("r.json", with_sites(sites))}}).out, HasSubstr(R"(
   bytes  share  blocks
  60 MiB    60%       5  make<1> (model.cpp:20) < layer (model.cpp:30)
  20 MiB    20%       1    via main (model.cpp:5)
  16 MiB    16%       1    via main (model.cpp:4)
  12 MiB    12%       1    via main (model.cpp:3)
   8 MiB     8%       1    via main (model.cpp:2)
   4 MiB     4%       1    and 1 more caller
  40 MiB    40%       1  single (model.cpp:5) < main (model.cpp:9)
)"));
}

TEST_F(Profiles, KeepEachLinesSumWhenTheyAreBoundedAndCountTheRest) {
  std::mt19937 random(5);
  for (const std::uint32_t line_count : {1, 7, 20, 300}) {
    snapshot::Report report;
    snapshot::Profile profile;
    std::map<std::uint32_t, Bytes> truth;
    Bytes total = 0;
    for (std::uint32_t path = 0; path < 1000; ++path) {
      const std::uint32_t line = random() % line_count;
      const Bytes bytes = 1 + random() % 9999;
      profile.sites.push_back({add_stack(report, {{"f", line}, {"main", path}}), "device", bytes, 1, false});
      truth[line] += bytes;
      total += bytes;
    }
    limit_sites(profile, report.stacks, 20);
    EXPECT_LE(profile.sites.size(), 40U);
    EXPECT_EQ(profile.omitted_sites > 0, line_count > 20);
    Amount kept{profile.omitted_bytes, profile.omitted_sites};
    for (const SourceLine& line : add_up_by_line(profile.sites, report.stacks)) {
      kept += line.amount;
      EXPECT_TRUE(line_count > 20 || line.amount.bytes == truth[line.shared_path[0]->line]);
    }
    EXPECT_EQ(kept.bytes, total);
    EXPECT_EQ(kept.blocks, 1000U);
  }
}

TEST_F(Profiles, AreChosenByMemoryAndMoment) {
  snapshot::Report report = sample_report();
  report.host.usage = {0, 0, 4 * GiB, 4 * GiB};
  report.profiles.push_back({{}, "peak", 0.25, 4 * GiB, 4 * GiB, {{2, "imported", 4 * GiB, 1, false}}});
  const std::string file = save("r.json", report);
  EXPECT_THAT(run({{file}}).out, AllOf(HasSubstr("device 0 at its failure"), Not(HasSubstr("drop_scratch"))));
  EXPECT_THAT(
      run({.files = {file}, .memory = " Host"}).out,
      AllOf(HasSubstr("host memory at its peak, after 0.250 s"), HasSubstr("main (main.cpp:12) [imported]")));
  EXPECT_THAT(run({.files = {file}, .memory = "device 0", .moment = "LIVE"}).out,
              AllOf(HasSubstr("device 0 at exit"), Not(HasSubstr("make_scratch"))));

  const auto refusal = [&](const cli::ReportRequest& request) {
    const Outcome outcome = run(request);
    EXPECT_EQ(outcome.status, 2);
    return outcome.err;
  };
  EXPECT_THAT(refusal({.files = {file}, .memory = "3"}), HasSubstr("it has device 0 failure, device 0 peak"));
  EXPECT_THAT(refusal({.files = {file}, .memory = "gpu"}), HasSubstr("a device's number, or host"));
  EXPECT_THAT(refusal({.files = {file}, .moment = "end"}), HasSubstr("failure, first-failure, peak, live"));
  EXPECT_THAT(refusal({.files = {format_1}, .memory = "0"}), HasSubstr("format 1"));
}

TEST_F(Profiles, AreFoldedForFlameGraphsWithNothingLost) {
  snapshot::Report report =
      with_sites({{{{"a;b\nc", 1}, {"main", 2}}, 100}, {{{"small", 3}, {"main", 4}}, 50}});
  report.profiles[0].sites[1].estimated = true;
  report.profiles[0].omitted_sites = 7;
  report.profiles[0].omitted_bytes = 9;
  const std::string file = save("r.json", report);
  const std::string folded = R"((7 call sites not in the report) 9
main (model.cpp:2);a:b\nc (model.cpp:1) 100
main (model.cpp:4);small (model.cpp:3);(estimated) 50
)";
  EXPECT_EQ(run({.files = {file}, .folded = "-"}).out, folded);
  EXPECT_THAT(run({.files = {file}, .folded = path("out")}).out,
              HasSubstr("7 call sites that the report has no room for"));
  EXPECT_EQ(contents_of(path("out")), folded);
  EXPECT_THAT(run({.files = {file}, .folded = file}).err, HasSubstr("--folded would overwrite it"));
}

TEST_F(Diff, RanksLinesByGrowthAndFollowsALineThatMoved) {
  const snapshot::Report before = with_sites(
      {{{{"steady", 1}}, GiB}, {{{"cache", 2}}, 10 * MiB}, {{{"gone", 3}}, 5 * MiB}, {{{"moved", 4}}, MiB}});
  snapshot::Report after = with_sites({{{{"steady", 1}}, GiB},
                                       {{{"cache", 2}}, 90 * MiB},
                                       {{{"fresh", 8}}, 7 * MiB},
                                       {{{"moved", 6}}, 3 * MiB}});
  after.process.pid += 1;
  after.profiles[1].sites[2].estimated = true;
  for (snapshot::Stack& stack : after.stacks) stack[0].file = "/other/checkout/model.cpp";
  const Outcome outcome = run({.files = {save("old", before), save("new", after)}, .diff = true});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr(R"(
Live when written: +84 MiB in all
   growth      old      new  memory
  +80 MiB   10 MiB   90 MiB  device 0  cache (model.cpp:2)
  ~+7 MiB  0 bytes   ~7 MiB  device 0  fresh (model.cpp:8)
   +2 MiB    1 MiB    3 MiB  device 0  moved (model.cpp:6); was model.cpp:4
   -5 MiB    5 MiB  0 bytes  device 0  gone (model.cpp:3)
  ~ marks an estimate)"),
                                 HasSubstr("At the peak: +84 MiB in all"), Not(HasSubstr("steady"))));
}

TEST_F(Diff, CountsTheTotalWhereTheLinesAreEstimates) {
  const snapshot::Report before = with_sites({{{{"f", 1}}, 40 * MiB}});
  snapshot::Report after = before;
  after.profiles[1].sites[0].bytes = 46 * MiB;
  after.profiles[1].sites[0].estimated = true;
  EXPECT_THAT(run({.files = {save("old", before), save("new", after)}, .diff = true}).out,
              AllOf(HasSubstr("Live when written: 0 in all"), HasSubstr("~+6 MiB"), HasSubstr("by chance")));
}

snapshot::Report behind_a_wrapper(Bytes leaked) {
  std::vector<std::pair<std::vector<FunctionAndLine>, Bytes>> sites{
      {{{"wrap", 1}, {"weights", 2}, {"main", 8}}, 500 * MiB}};
  if (leaked != 0) sites.push_back({{{"wrap", 1}, {"leaker", 3}, {"main", 9}}, leaked});
  return with_sites(sites);
}

TEST_F(Diff, NamesTheCallerOfAWrapperThatGrew) {
  for (const Bytes earlier : {Bytes{0}, 5 * MiB}) {
    const snapshot::Report before = behind_a_wrapper(earlier);
    const snapshot::Report after = behind_a_wrapper(earlier + 45 * MiB);
    EXPECT_THAT(run({.files = {save("old", before), save("new", after)}, .diff = true}).out,
                AllOf(testing::ContainsRegex(R"(\+45 MiB [^w]* via leaker \(model.cpp:3\))"),
                      Not(HasSubstr("weights"))));
    EXPECT_THAT(cli::reports::watch_text(before, before, after, {}, 9),
                testing::ContainsRegex(R"(\+45 MiB +via leaker)"));
  }
}

TEST_F(Diff, KeepsTwoLinesOfOneProcessApart) {
  const std::string out = run({.files = {save("old", with_sites({{{{"f", 1}}, MiB}})),
                                         save("new", with_sites({{{{"f", 2}}, MiB}}))},
                               .diff = true})
                              .out;
  EXPECT_THAT(out, AllOf(HasSubstr("+1 MiB"), HasSubstr("-1 MiB"), Not(HasSubstr("was"))));
}

TEST_F(Diff, TakesFormat1OnEitherSide) {
  snapshot::Report later = with_sites({{{{"grow_kv_cache", 30}}, 600 * MiB}});
  later.stacks.back()[0] = cli::reports::parse_report(contents_of(format_1)).stacks[0][0];
  const std::string file = save("new", later);
  EXPECT_THAT(
      run({.files = {format_1, file}, .diff = true}).out,
      AllOf(testing::ContainsRegex(R"(\+40 MiB +560 MiB +600 MiB +all +grow_kv_cache)"),
            testing::ContainsRegex("-36 MiB +36 MiB +0 bytes +all +save_logits"), HasSubstr("Format 1")));
  EXPECT_THAT(run({.files = {file, format_1}, .diff = true}).out, HasSubstr("-40 MiB"));
  EXPECT_THAT(run({.files = {format_1, format_1}, .diff = true}).out,
              HasSubstr("At the peak: no line changed"));
}

TEST_F(Diff, NeedsTwoGoodFiles) {
  EXPECT_THAT(run({.files = {format_1}, .diff = true}).err, HasSubstr("--diff OLD NEW"));
  const Outcome outcome = run({.files = {format_1, path("absent")}, .diff = true});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("absent does not exist"));
}

snapshot::Report running_at(double seconds, Bytes grown) {
  snapshot::Report report = with_sites({{{{"weights", 1}}, 50 * MiB}, {{{"results", 2}}, grown}});
  report.process.reason = "periodic";
  report.process.seconds = seconds;
  return report;
}

TEST_F(Watch, ShowsWhatIsLiveWithItsGrowthAndRate) {
  EXPECT_THAT(
      cli::reports::watch_text(running_at(1, MiB), running_at(8, 41 * MiB), running_at(10, 61 * MiB), {}, 9),
      HasSubstr(R"(
Call sites of device 0, with their growth since 1.000 s
    live  blocks   growth  a second
  61 MiB       1  +60 MiB   +10 MiB  results (model.cpp:2)
  50 MiB       1        0            weights (model.cpp:1)
)"));
}

TEST_F(Watch, PutsASmallLineThatGrowsFirstAndKeepsItsFunctionOnANarrowScreen) {
  snapshot::Report now = running_at(2, 3 * MiB);
  snapshot::Report first = running_at(1, MiB);
  for (snapshot::Report* report : {&first, &now})
    report->stacks.back()[0].function = "inference::serving::detail::ResultCache<float>::results";
  EXPECT_THAT(cli::reports::watch_text(first, first, now, {}, 9, 80),
              testing::ContainsRegex(R"(\+2 MiB  results \(model.cpp:2\).*weights)"));
}

TEST_F(Watch, WaitsForTheNextRunAfterAnOldReportAndEndsWhenItsProcessIsGone) {
  snapshot::Report report = running_at(1, MiB);
  std::array<char, 256> host{};
  ASSERT_EQ(gethostname(host.data(), host.size() - 1), 0);
  report.process.host = host.data();
  report.process.pid = 0x7fff'ffff;  // above the kernel's highest
  snapshot::Report old = sample_report();
  old.process.command = "earlier run";
  // The old report is a pipe, so the next one replaces it only once the command has opened it.
  ASSERT_EQ(mkfifo(path("r.json").c_str(), S_IRUSR | S_IWUSR), 0);
  const std::jthread next_run([&] {
    std::ofstream pipe(path("r.json"));
    std::filesystem::rename(save("next", report), path("r.json"));
    pipe << json_of(old);
  });
  const Outcome outcome = run({.files = {path("r.json")}, .watch = true});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("waiting for the next run"));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("weights"), HasSubstr("ended without a last report"),
                                 Not(HasSubstr("earlier run")), Not(HasSubstr("\x1b"))));
}

TEST_F(Watch, RefusesAFileThatIsNoReport) {
  EXPECT_THAT(run({.files = {save("bad", "text")}, .watch = true}).err,
              HasSubstr("bad is not a zemem report"));
}

}  // namespace
}  // namespace zemem::report_tests
