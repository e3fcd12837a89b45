// Unmodified SYCL programs on the simulator. The scenarios are in sycl/features.cpp.
#include "kernels/harness.hpp"

namespace zemem::test {
namespace {

// Each answer follows from the scenario's text. shortest_paths also compares with the host's own result.
const std::map<std::string, Words> answers{
    {"selectors", {"zemem simulator 1", "zemem simulator 1"}},
    {"gpus", {"zemem simulator 0 0 1 1"}},
    {"usm", {"6321126", "6321126", "6321126"}},
    {"buffers", {"-256", "260111232"}},
    {"reductions", {"4999950000 1008"}},
    {"atomics", {"32768 32768 0 0 32768"}},
    {"sub_groups", {"120 888 23 99"}},
    {"host_tasks", {"63"}},
    {"queues", {"19200"}},
    {"threads", {"7800"}},
    {"two_devices", {"2 32000 1"}},
    {"waits_for_the_host", {"0 1 1 1"}},
    {"values", {"132 42.25"}},
    {"globals", {"12 130"}},
    {"printing", {"42 from a kernel"}},
    {"graphs", {"312"}},
    {"five_gibibytes", {"56"}},
    {"temporaries", {"3486000 3486"}},
    {"shortest_paths", {"1 225521", "1 217989", "1 225769"}},
};

const Words on_one_device{
    "selectors",  "gpus",       "usm",    "buffers",       "reductions",         "atomics",
    "sub_groups", "host_tasks", "queues", "threads",       "waits_for_the_host", "values",
    "globals",    "printing",   "graphs", "shortest_paths"};

// With the layer on, its summary also shows that the requests went through it.
Outcome expect_answers(const Words& scenarios, Options options, Adapter adapter) {
  std::string expected;
  for (const std::string& scenario : scenarios) {
    for (const std::string& line : answers.at(scenario))
      expected.append(scenario).append(": ").append(line) += '\n';
  }
  options.flags.emplace_back("--log-level=info");
  Outcome run = run_sycl("features", scenarios, options, adapter);
  EXPECT_EQ(run.out, expected) << run;
  // Notes are advice that only this log level prints.
  for (const Finding& finding : run.findings()) EXPECT_EQ(finding.severity, "note") << finding;
  EXPECT_EQ(run.summary().has_value(), options.layer) << run;
  return run;
}

class Sycl : public testing::TestWithParam<Adapter> {
  void SetUp() override { NEEDS(Engine::intel); }
};
INSTANTIATE_TEST_SUITE_P(With, Sycl, testing::Values(Adapter::v1, Adapter::v2), by_name);

TEST_P(Sycl, ComputesRightWithNoLayer) { expect_answers(on_one_device, {.layer = false}, GetParam()); }

TEST_P(Sycl, ComputesRightInBasicMode) { expect_answers(on_one_device, {}, GetParam()); }

// This mode empties SYCL's own pool, so each block has red zones of its own.
TEST_P(Sycl, ComputesRightInFullMode) {
  expect_answers(on_one_device, {.flags = {"--check=full"}}, GetParam());
}

TEST_P(Sycl, ComputesRightWithEachBlockFromZememsPoolOnASlowDevice) {
  const Environment env{{"UR_L0_DISABLE_USM_ALLOCATOR", "1"}, {"ZEMEM_SIM_DELAY", "1"}};
  const Outcome run =
      expect_answers({"shortest_paths", "queues", "host_tasks", "threads"}, {.env = env}, GetParam());
  EXPECT_GT(run.summary().value_or(Summary{}).requests, 5000U) << run;
}

// Here most frees come while other work is unfinished, which is where a false freed-in-flight would show.
TEST_P(Sycl, GetsNoFindingInFullModeOnASlowDevice) {
  expect_answers({"usm", "buffers", "reductions", "values", "queues", "host_tasks", "graphs"},
                 {.flags = {"--check=full"}, .env = {{"ZEMEM_SIM_DELAY", "500"}}}, GetParam());
}

// A third of these blocks are shared, and only an integrated device has slabs of shared memory.
TEST_P(Sycl, HasNearlyAllItsSmallBlocksPooled) {
  const Options options{.flags = {"--sycl-pool=replace"}, .env = {{"ZEMEM_SIM_INTEGRATED", "1"}}};
  const Outcome run = expect_answers({"shortest_paths"}, options, GetParam());
  EXPECT_GT(run.summary().value_or(Summary{}).percent_pooled, 99) << run;
}

// On the small device the cache may take all the memory, and so has to give way again and again.
TEST_P(Sycl, ComputesRightFromTheCacheAlsoWhenMemoryIsShort) {
  const Options roomy{.flags = {"--sycl-pool=replace"}, .env = {{"ZEMEM_SIM_DELAY", "1"}}};
  const Summary with_room = expect_answers({"temporaries"}, roomy, GetParam()).summary().value_or(Summary{});
  EXPECT_LT(with_room.driver_allocations, 40U);

  const Options tight{.flags = {"--sycl-pool=replace", "--cache=100%"},
                      .env = {{"ZEMEM_SIM_DELAY", "1"}, {"ZEMEM_SIM_TOTAL", "20MiB"}}};
  EXPECT_GT(
      expect_answers({"temporaries"}, tight, GetParam()).summary().value_or(Summary{}).driver_allocations,
      with_room.driver_allocations);
  expect_answers({"temporaries", "usm", "buffers", "reductions", "queues", "threads", "shortest_paths"},
                 tight, GetParam());
}

TEST_P(Sycl, ComputesRightOnTwoDevices) {
  for (Options options : {Options{.layer = false}, Options{}, Options{.flags = {"--check=full"}}}) {
    options.env = {{"ZEMEM_SIM_DEVICES", "2"}};
    expect_answers({"two_devices", "queues"}, options, GetParam());
  }
}

TEST_P(Sycl, UsesFiveGibibytesWithRelaxedLimits) {
  expect_answers({"selectors", "five_gibibytes"}, {.flags = {"--relaxed"}}, GetParam());
}

TEST_P(Sycl, WithNoEngineFailsAndDoesNotFallBackToTheCpu) {
  const Outcome run =
      run_sycl("features", {"host_tasks"}, {.env = {{"ZEMEM_SIM_ENGINE", "none"}}, .status = 1}, GetParam());
  EXPECT_EQ(run.out, "");
  EXPECT_HAS(run.err, "zemem simulator: Kernels need an OpenCL engine");
}

// In one test, so that the second run finds the kernels in PoCL's cache.
TEST(SyclOnPocl, ComputesRightOnBothAdaptersAndInBothModes) {
  NEEDS(Engine::intel);
  NEEDS(Engine::pocl);
  const Words scenarios{"selectors", "buffers", "host_tasks", "globals", "shortest_paths"};
  expect_answers(scenarios, on(Engine::pocl), Adapter::v1);
  expect_answers(scenarios, on(Engine::pocl, {.flags = {"--check=full"}}), Adapter::v2);
}

// Intel's driver executes nothing, so only what the layer says can be judged. The second adapter needs a
// newer driver than Debian's.
TEST(SyclOnIntelsDriver, GetsNoFindingAndAnExplanationOfARefusal) {
  NEEDS(Engine::intel);
  for (const char* check : {"--check=basic", "--check=full"}) {
    const Outcome run =
        run_sycl("features", {"usm"}, {.flags = {check, "--log-level=info"}, .model = "tgllp"});
    EXPECT_EQ(run.ids(), Words{}) << run;
    EXPECT_GT(run.summary().value_or(Summary{}).requests, 0U) << run;
  }
  const Outcome refused = run_sycl("features", {"five_gibibytes"}, {.model = "tgllp"});
  EXPECT_EQ(refused.out, "five_gibibytes: refused\n");
  EXPECT_EQ(refused.ids(), Words{"over-max-alloc"}) << refused;
  const Outcome relaxed =
      run_sycl("features", {"five_gibibytes"}, {.flags = {"--relaxed"}, .model = "tgllp"});
  EXPECT_NE(relaxed.out, refused.out);
  EXPECT_EQ(relaxed.ids(), Words{}) << relaxed;
}

}  // namespace
}  // namespace zemem::test
