// Which lines count as growing, within one report and between two, and the errors of their estimates.
#include <fmt/format.h>

#include <functional>
#include <nlohmann/json.hpp>

#include "cli/report/parse.hpp"
#include "cli/report/watch.hpp"
#include "format/line_history.hpp"
#include "report/support.hpp"

namespace zemem::report_tests {
namespace {

using testing::ContainsRegex;
using GrowthInOneReport = InScratchFolder;
using GrowthOfEstimates = InScratchFolder;

std::pair<int, int> period_of(const std::vector<Bytes>& totals) {
  const GrowthPeriod period = find_growth_period(totals);
  return {period.first ? static_cast<int>(*period.first) : -1, static_cast<int>(period.last)};
}

TEST(GrowthPeriod, LeavesOutStartUpAndShutdown) {
  EXPECT_EQ(period_of({50, 100, 101, 102, 103, 104, 60, 0}), std::pair(1, 5));
  // A long start-up, and a long shutdown.
  EXPECT_EQ(period_of({10, 20, 30, 40, 50, 60, 70, 71, 72}), std::pair(6, 8));
  EXPECT_EQ(period_of({100, 101, 102, 95, 90, 85, 80, 70, 60, 50, 0}), std::pair(0, 2));
  // A large buffer during start-up is neither the end of start-up nor that of the period.
  EXPECT_EQ(period_of({400, 50, 100, 101, 102, 103, 104, 105}), std::pair(2, 7));
  // Growth at one rate has no start-up.
  EXPECT_EQ(period_of({10, 21, 30, 42, 50, 60}), std::pair(-1, 5));
  EXPECT_EQ(period_of({0}), std::pair(-1, 0));
}

using Course = std::function<Bytes(Bytes second)>;

// A report with 20 samples, a second apart.
snapshot::Report with_history(const std::vector<std::pair<std::vector<FunctionAndLine>, Course>>& sites) {
  snapshot::Report report = with_sites({{{{"any", 1}}, MiB}});
  std::vector<snapshot::GrowthSample>& growth = report.devices[0].memory.growth;
  growth.assign(20, {});
  for (const auto& [frames, course] : sites) {
    const snapshot::StackIndex stack = add_stack(report, frames);
    for (Bytes second = 0; second < growth.size(); ++second) {
      growth[second].seconds = static_cast<double>(second);
      if (course(second) > 0) growth[second].largest.push_back({stack, course(second)});
    }
  }
  return report;
}

Bytes steady(Bytes /*second*/) { return 500 * MiB; }
Bytes rising(Bytes second) { return second * MiB; }
Bytes scratch(Bytes second) { return second % 2 * 64 * MiB; }

TEST_F(GrowthInOneReport, IsNotAScratchBufferThatComesAndGoes) {
  const snapshot::Report report =
      with_history({{{{"weights", 1}}, steady}, {{{"scratch", 2}}, scratch}, {{{"results", 3}}, rising}});
  EXPECT_THAT(run({{save("r.json", report)}}).out, HasSubstr(R"(
Growth: device 0 from the end of start-up at 0.000 s to 19.0 s
   growth     from      to
  +19 MiB  0 bytes  19 MiB  results (model.cpp:3)

)"));
}

TEST_F(GrowthInOneReport, RanksALeakAboveALargerCacheThatIsFull) {
  const auto filling = [](Bytes second) { return std::min<Bytes>(second, 4) * 10 * MiB; };
  const snapshot::Report report =
      with_history({{{{"weights", 1}}, steady}, {{{"cache", 2}}, filling}, {{{"results", 3}}, rising}});
  EXPECT_THAT(run({{save("r.json", report)}}).out,
              ContainsRegex(R"(\+19 MiB .* results .*\+40 MiB .* cache \(model.cpp:2\) \(levelled off\))"));
}

TEST_F(GrowthInOneReport, IsFoundInACallerThoughItsWrapperGoesUpAndDown) {
  const snapshot::Report report = with_history({{{{"weights", 1}}, steady},
                                                {{{"wrap", 2}, {"scratch", 3}}, scratch},
                                                {{{"wrap", 2}, {"results", 4}}, rising}});
  EXPECT_THAT(
      run({{save("r.json", report)}}).out,
      AllOf(ContainsRegex(R"(\+19 MiB +0 bytes +19 MiB +via results)"), Not(HasSubstr("via scratch"))));
}

TEST_F(GrowthInOneReport, SaysWhatWasCutBeforeItWasAddedUp) {
  snapshot::Report report = with_history({{{{"weights", 1}}, steady}, {{{"results", 3}}, rising}});
  report.devices[0].memory.growth[5].other_bytes = KiB;
  nlohmann::json older = nlohmann::json::parse(json_of(report));
  older.erase("objects");
  EXPECT_THAT(run({{save("older.json", older.dump())}}).out, HasSubstr("only the 32 largest call paths"));
  EXPECT_THAT(run({{save("r.json", report)}}).out, Not(HasSubstr("call path")));
  report.devices[0].memory.omitted_growth_sites = 70;
  EXPECT_THAT(run({{save("r.json", report)}}).out, HasSubstr("no room for 70 small call paths"));
}

// Makes a live site an estimate, with these standard deviations of its live and of its freed blocks.
void make_estimate(snapshot::Report& report, std::size_t index, Bytes deviation, Bytes freed_deviation) {
  const auto squared = [](Bytes bytes) { return snapshot::Variance{static_cast<double>(bytes * bytes)}; };
  snapshot::Site& site = report.profiles[1].sites[index];
  site.estimated = true;
  site.variance = squared(deviation);
  site.freed_variance = squared(freed_deviation);
}

TEST_F(GrowthOfEstimates, WithinItsErrorComesAfterEveryChangeBeyondIt) {
  snapshot::Report before = with_sites({{{{"cache", 1}}, 40 * MiB}, {{{"gone", 2}}, MiB}});
  snapshot::Report after = with_sites({{{{"cache", 1}}, 73 * MiB}, {{{"results", 3}}, 6 * MiB}});
  make_estimate(before, 0, 9 * MiB, 0);
  make_estimate(after, 0, 12 * MiB, 30 * MiB);
  make_estimate(after, 1, MiB, 0);
  EXPECT_THAT(run({.files = {save("old", before), save("new", after)}, .diff = true}).out, HasSubstr(R"(
    growth      error      old      new  memory
   ~+6 MiB   +/-3 MiB  0 bytes   ~6 MiB  device 0  results (model.cpp:3)
    -1 MiB               1 MiB  0 bytes  device 0  gone (model.cpp:2)
  ~+33 MiB  +/-45 MiB  ~40 MiB  ~73 MiB  device 0  cache (model.cpp:1) [within its error]
)"));
  EXPECT_THAT(cli::reports::watch_text(before, before, after, {}, 9), ContainsRegex("results.*\n.*cache"));
}

TEST_F(GrowthOfEstimates, HasNoErrorFromTheBlocksThatBothReportsOfAProcessHave) {
  snapshot::Report before = with_sites({{{{"results", 1}}, 1000 * MiB}});
  snapshot::Report after = with_sites({{{{"results", 1}}, 1020 * MiB}});
  make_estimate(before, 0, 12 * MiB, 0);
  make_estimate(after, 0, 13 * MiB, 0);
  const std::string old_file = save("old", before);
  EXPECT_THAT(run({.files = {old_file, save("new", after)}, .diff = true}).out,
              AllOf(HasSubstr("~+20 MiB  +/-15 MiB"), Not(HasSubstr("[within"))));
  EXPECT_THAT(run({.files = {path("new"), old_file}, .diff = true}).out, HasSubstr("~-20 MiB  +/-15 MiB"));
  // The next run in a container has the same process id, but sampled other blocks.
  after.process.started += 60;
  EXPECT_THAT(run({.files = {old_file, save("new", after)}, .diff = true}).out,
              AllOf(HasSubstr("~+20 MiB  +/-53.1 MiB"), HasSubstr("[within its error]")));
}

TEST_F(GrowthOfEstimates, DoesNotHideAnExactCallerOfTheSameWrapper) {
  snapshot::Report before = with_sites({{{{"wrap", 1}, {"cache", 2}}, 50 * MiB}, {{{"noise", 4}}, 50 * MiB}});
  snapshot::Report after = with_sites({{{{"wrap", 1}, {"cache", 2}}, 60 * MiB},
                                       {{{"noise", 4}}, 70 * MiB},
                                       {{{"wrap", 1}, {"results", 3}}, 2 * MiB}});
  for (const std::size_t site : {0, 1}) {
    make_estimate(before, site, 9 * MiB, 0);
    make_estimate(after, site, 9 * MiB, 30 * MiB);
  }
  EXPECT_THAT(
      run({.files = {save("old", before), save("new", after)}, .diff = true}).out,
      ContainsRegex("wrap [^\n]*\n[^\n]*via results[^\n]*\n[^\n]*via cache[^\n]*within[^\n]*\n[^\n]*noise"));
}

}  // namespace
}  // namespace zemem::report_tests
