// Races, divergent barriers and reads of unset memory in a SYCL program. The scenarios are in sycl/races.cpp.
#include "kernels/harness.hpp"

namespace zemem::test {
namespace {

struct PlantedProblem {
  std::string scenario, id, says;
  std::string other_line;  // of a race, if it is not the scenario's own
};

const std::vector<PlantedProblem> planted_problems{
    {"cleared_counts", "data-race", "256-byte array in local memory, which another work item",
     "read of counts"},
    {"tree_reduction", "data-race", "with no barrier between"},
    {"scan_in_place", "data-race", "with no barrier between", "read of scan"},
    {"unordered_reset", "data-race", "writes 4 bytes at offset 0 of", "reset"},
    {"tiled_product", "data-race", "with no barrier between", "unset_tile"},
    {"early_return", "barrier-divergence", "only 36 of a group's 64 work items reach"},
    {"uneven_rounds", "barrier-divergence",
     "In group 500, work item 3 waits here, and work item 0 has ended"},
    {"scaled_by_zero", "uninitialized-read", "4 bytes at offset 0 of a 40-byte device block"},
    {"half_filled_reduction", "uninitialized-read", "of a 512-byte device block"},
    {"half_filled_copy", "uninitialized-read", "at offset 262144 of a 524288-byte device block"},
    {"unset_tile", "uninitialized-read", "256-byte array in local memory, which nothing has written"},
    {"unset_counter", "uninitialized-read", "of a 4-byte device block"},
    {"unset_condition", "uninitialized-read", "at offset 28 of a 32-byte device block"}};

class RacesAndUnsetReads : public testing::TestWithParam<SyclRun> {
 protected:
  void SetUp() override {
    NEEDS(Engine::intel);
    NEEDS(GetParam().engine);
  }
  static Outcome run_with(const Words& scenarios) {
    const auto& [program, engine, adapter] = GetParam();
    return run_sycl(program, scenarios,
                    on(engine, {.flags = {"--check=full", "--kernel-checks=all", "--fill=nan"}}), adapter);
  }
};

INSTANTIATE_TEST_SUITE_P(With, RacesAndUnsetReads, testing::ValuesIn(pairwise_runs("races")), by_name);

TEST_P(RacesAndUnsetReads, AreEachOneFindingWithItsLines) {
  for (const PlantedProblem& planted : planted_problems) {
    const Outcome run = run_with({planted.scenario});
    const std::vector<Finding> findings = run.findings();
    EXPECT_EQ(run.ids(), Words{planted.id}) << planted.scenario << run;
    if (findings.empty()) continue;
    const auto names = [&](const std::string& mark) {
      return std::ranges::any_of(Words{"at", "other read at", "other write at"},
                                 [&](const std::string& label) {
                                   return findings[0].stack_has(label, marked_line("sycl/races.cpp", mark));
                                 });
    };
    EXPECT_TRUE(findings[0].has(planted.says) && names(planted.scenario)) << planted.scenario << run;
    EXPECT_TRUE(planted.other_line.empty() || names(planted.other_line)) << planted.scenario << run;
    EXPECT_EQ(findings[0].has("allocated at"), findings[0].has("device block")) << run;
  }
}

TEST_P(RacesAndUnsetReads, HaveTwinsAndNeighboursThatAreSilentAndRight) {
  Words scenarios{"corrected"};
  for (const PlantedProblem& planted : planted_problems) scenarios.push_back(planted.scenario);
  scenarios.insert(scenarios.end(), {"sound_groups", "sound_counter", "sound_unset_bytes", "sound_runtime",
                                     "sound_dropped_loads", "sound_first_writes"});
  const Outcome run = run_with(scenarios);
  EXPECT_SILENT(run);
  EXPECT_EQ(run.out,
            "cleared_counts: 1536\ntree_reduction: 8256\nscan_in_place: 45760\nunordered_reset: 2016\n"
            "tiled_product: 1048576\nearly_return: 100\nuneven_rounds: 131072\nscaled_by_zero: 55\n"
            "half_filled_reduction: 8256\nhalf_filled_copy: 262144\nunset_tile: 1048576\nunset_counter: 11\n"
            "unset_condition: 10\nsound_groups: 4416\nsound_counter: 2016\nsound_unset_bytes: 70\n"
            "sound_runtime: 2001 24\nsound_dropped_loads: 64\nsound_first_writes: 160\n");
}

TEST(RacesAndUnsetReadsAlone, EachCheckFindsOnlyItsOwnAndTheFillShowsInTheResult) {
  NEEDS(Engine::intel);
  for (const auto& [checks, ids] :
       {std::pair{"race", Words{"data-race"}}, {"init", {"uninitialized-read"}}, {"bounds", {}}}) {
    const Outcome run = run_sycl("races-O2", {"tree_reduction", "scaled_by_zero"},
                                 {.flags = {std::string("--kernel-checks=") + checks, "--fill=nan"}});
    EXPECT_EQ(run.ids(), ids) << run;
    EXPECT_TRUE(run.out.ends_with("nan\n")) << run;
  }
}

}  // namespace
}  // namespace zemem::test
