#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "probe/search.hpp"
#include "support/child.hpp"

namespace zemem::test {
namespace {

using samples::Direction;
using samples::find_largest;
using testing::HasSubstr;
using testing::Not;

const Environment small_device{{"ZEMEM_SIM_MAX_ALLOC_SIZE", "1073741824"}, {"ZEMEM_SIM_TOTAL", "3221225472"}};
const Environment few_allocations{{"ZEMEM_SIM_MAX_ALLOCATIONS", "4096"}};

Outcome probe(const Options& options, Words arguments) {
  arguments.insert(arguments.begin(), installed("bin/levelZeroAlloc"));
  return run_under_zemem(options, arguments);
}

nlohmann::json probe_results(const Options& options, Words arguments) {
  arguments.emplace_back("--json");
  return nlohmann::json::parse(probe(options, arguments).out).at("results");
}

std::string sample(const std::string& name) { return test_file("../samples/" + name); }

Options losing_a_copy() {
  return {.late_env = {{"ZE_ENABLE_LAYERS", test_file("libzemem_lossy_layer.so")}}, .status = 1};
}

TEST(Search, FindsAnyLimitToAPageInBoundedTries) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 20'000; ++round) {
    const Bytes reported = MiB + (random() >> (24 + random() % 20));
    const Bytes limit = random() >> (24 + random() % 40);
    for (const Direction direction : {Direction::down_only, Direction::up_too}) {
      std::vector<Bytes> tried;
      const auto found = find_largest(reported, direction, [&](Bytes size) {
        tried.push_back(size);
        return size <= limit;
      });
      const Bytes reachable = direction == Direction::up_too ? limit : std::min(limit, reported);
      ASSERT_EQ(tried.front(), reported);
      ASSERT_EQ(found.tries, tried.size());
      ASSERT_LE(found.tries, samples::most_tries);
      ASSERT_LE(found.size, reachable);
      ASSERT_GE(found.size, reachable / 4096 * 4096) << reported << " " << limit;
      ASSERT_EQ(found.size == 0, limit == 0);
    }
  }
}

TEST(Search, EndsWhateverTheDriverReportsAndAllows) {
  for (const Bytes reported : {Bytes{0}, Bytes{1}, GiB, Bytes{UINT64_MAX}}) {
    const auto everything = find_largest(reported, Direction::up_too, [](Bytes) { return true; });
    EXPECT_GE(everything.size, reported);
    EXPECT_LE(everything.tries, samples::most_tries);
    const auto nothing = find_largest(reported, Direction::up_too, [](Bytes) { return false; });
    EXPECT_EQ(nothing.size, 0U);
    EXPECT_LE(nothing.tries, samples::most_tries);
  }
}

TEST(Probe, NamesTheDeviceAndEachRefusal) {
  const Outcome run = probe({.model = "tgllp", .layer = false, .status = 1}, {"8147483648"});
  EXPECT_THAT(run.out, HasSubstr("integrated GPU, vendor id 0x8086\nmaxMemAllocSize: 4294959104 bytes"));
  for (const std::string kind : {"shared", "device", "host"}) {
    EXPECT_THAT(run.out,
                testing::ContainsRegex(kind + " +8147483648 [^\n]*ZE_RESULT_ERROR_UNSUPPORTED_SIZE"));
  }
}

TEST(Probe, RelaxesByItselfAndCallsNothingVerified) {
  const Outcome run = probe({.model = "tgllp", .layer = false}, {"8147483648", "--relaxed"});
  EXPECT_THAT(run.out, testing::ContainsRegex("shared.*: OK\ndevice.*: OK\nhost.*: OK\n"));
  EXPECT_THAT(run.out, Not(HasSubstr("verified")));
}

TEST(Probe, TakesSizesAsTyped) {
  const std::vector<std::pair<Words, Bytes>> cases{{{"64k"}, 65536},
                                                   {{"64 KiB"}, 65536},
                                                   {{"64", "KiB"}, 65536},
                                                   {{"1.5MB"}, 1500000},
                                                   {{"0x1000"}, 4096}};
  for (const auto& [words, size] : cases) EXPECT_EQ(probe_results({.layer = false}, words)[0]["size"], size);
}

TEST(Probe, ExplainsBadArguments) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{}, "give a SIZE"},
      {{"lots"}, "bad value 'lots' for SIZE"},
      {{"1k", "--find-max"}, "excludes"},
      {{"1k", "--kind=gpu"}, "shared, device, host or all"},
      {{"1k", "--device=7"}, "there is no device 7"}};
  for (const auto& [words, complaint] : cases) {
    EXPECT_THAT(probe({.layer = false, .status = 2}, words).err, HasSubstr(complaint));
  }
}

TEST(Probe, ChoosesDeviceAndKind) {
  const Options two_devices{.env = {{"ZEMEM_SIM_DEVICES", "2"}}, .layer = false};
  const Outcome run = probe(two_devices, {"1k", "--device", "1", "--kind", "HOST"});
  EXPECT_THAT(run.out, testing::MatchesRegex("Device 1: [^\n]*\nmax[^\n]*\nhost [^\n]*: OK\n"));
}

TEST(Probe, TriesTheReportedMaximumFirstAndClimbsOnlyIfRelaxed) {
  const Options options{.env = small_device, .layer = false};
  const auto plain = probe_results(options, {"--find-max", "--kind=device"})[0];
  EXPECT_EQ(plain["usable"], GiB);
  EXPECT_EQ(plain["tries"], 1);
  EXPECT_EQ(plain["verification"], "not-asked");
  const auto relaxed = probe_results(options, {"--find-max", "--kind=device", "--relaxed", "--verify"})[0];
  EXPECT_EQ(relaxed["reported"], GiB);
  EXPECT_EQ(relaxed["usable"], 3 * GiB);
  EXPECT_EQ(relaxed["verification"], "verified");
}

TEST(Probe, BacksOffToABudget) {
  const Options options{.flags = {"--budget=700MiB"}, .env = small_device};
  EXPECT_EQ(probe_results(options, {"--find-max", "--kind=device"})[0]["usable"], 700 * MiB);
}

TEST(Probe, VerifiesEverySizeAroundAPage) {
  for (const char* size : {"1", "4096", "4097", "8192", "1000001"}) {
    const auto results = probe_results({.layer = false}, {size, "--verify"});
    ASSERT_EQ(results.size(), 3U);
    for (const auto& result : results) EXPECT_EQ(result["verification"], "verified") << result;
  }
}

TEST(Probe, CannotVerifyDeviceMemoryWhereCopiesDoNotExecute) {
  const Outcome run = probe({.model = "tgllp", .layer = false}, {"1MiB", "--verify"});
  EXPECT_THAT(run.out, testing::ContainsRegex("device [^\n]*could not be verified: [^\n]*do not execute"));
  EXPECT_THAT(run.out, testing::ContainsRegex("host [^\n]*last page verified"));
}

TEST(Probe, NoticesALostWrite) {
  EXPECT_EQ(probe_results(losing_a_copy(), {"1MiB", "--verify", "--kind=device"})[0]["verification"],
            "failed");
}

TEST(Probe, IsSilentInFullMode) {
  EXPECT_EQ(probe({.flags = {"--check=full"}}, {"5000", "--verify"}).err, "");
}

TEST(ManySmallBuffers, NeedsTheLayerWhereAllocationsAreFew) {
  const Words command{sample("manySmallBuffers"), "5000"};
  EXPECT_THAT(run_under_zemem({.env = few_allocations, .layer = false, .status = 1}, command).err,
              HasSubstr("after 4096 buffers"));
  const Outcome pooled = run_under_zemem({.env = few_allocations}, command);
  EXPECT_THAT(pooled.out, HasSubstr("each read back what was written"));
  EXPECT_EQ(pooled.err, "");
}

TEST(ManySmallBuffers, SaysWhenItCouldNotCheck) {
  EXPECT_THAT(run_under_zemem({.model = "tgllp", .layer = false}, {sample("manySmallBuffers"), "10"}).out,
              HasSubstr("data not checked"));
}

TEST(ManySmallBuffers, NoticesALostWrite) {
  EXPECT_THAT(run_under_zemem(losing_a_copy(), {sample("manySmallBuffers"), "10"}).err, HasSubstr("lost"));
}

TEST(Leak, IsFoundWithItsLine) {
  const Outcome run = run_under_zemem({}, {sample("leak")});
  EXPECT_EQ(run.ids(), Words{"leak"});
  EXPECT_THAT(run.err, testing::ContainsRegex("train_one_step.*leak.cpp:14\\)"));
}

TEST(AskTheLayer, UsesEveryFunction) {
  const std::string report = scratch("report.json");
  const Outcome run = run_under_zemem({.env = small_device}, {sample("askTheLayer"), report});
  EXPECT_THAT(run.out, HasSubstr("1 MiB would fit\n1048576 MiB would not fit\n"));
  EXPECT_THAT(run.out, HasSubstr("in use: 1024000 bytes requested"));
  EXPECT_THAT(run.out, HasSubstr("trimmed: 0 bytes requested, 0 held"));
  EXPECT_EQ(nlohmann::json::parse(read_file(report))["totals"]["live_blocks"], 1000);
  EXPECT_EQ(run.err, "");
}

TEST(AskTheLayer, RunsWithoutIt) {
  EXPECT_EQ(run_under_zemem({.layer = false}, {sample("askTheLayer")}).out,
            "running without the layer\nallocated 1000 buffers of 1024 bytes\n");
}

}  // namespace
}  // namespace zemem::test

int main(int count, char** arguments) { return zemem::test::run_tests(count, arguments); }
