// What a SYCL user is told: their own line, in their own words, or nothing if the program is correct.
#include "kernels/harness.hpp"

namespace zemem::test {
namespace {

const std::string pool_notice = "zemem: SYCL's own pool hides";

class SyclFindings : public testing::TestWithParam<Adapter> {
 protected:
  void SetUp() override { NEEDS(Engine::intel); }

  static Outcome run(const std::string& scenario, const Options& options = {}) {
    return run_sycl("mistakes", {scenario}, options, GetParam());
  }
};
INSTANTIATE_TEST_SUITE_P(On, SyclFindings, testing::Values(Adapter::v1, Adapter::v2), by_name);

// Whether the stack with this label has the line that the program announced with AT(mark, ...).
testing::AssertionResult names(const Outcome& outcome, const Finding& finding, const std::string& label,
                               const std::string& mark) {
  const std::size_t start = outcome.out.find(": " + mark + " mistakes.cpp:");
  if (start == std::string::npos)
    return testing::AssertionFailure() << mark << " was not reached\n" << outcome;
  const std::size_t place = start + mark.size() + 3;
  if (finding.stack_has(label, outcome.out.substr(place, outcome.out.find('\n', place) - place)))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << label << "' does not name " << mark << '\n' << outcome;
}

std::ptrdiff_t lines_in(const std::string& text) { return std::ranges::count(text, '\n') + 1; }

TEST_P(SyclFindings, ATestRunSeesEachLeakedBlock) {
  const Outcome outcome = run("many_leaks", {.flags = {"--error-exitcode=9"}});
  ASSERT_EQ(outcome.ids(), Words{"leak"}) << outcome;
  const Finding leak = outcome.finding("leak");
  EXPECT_HAS(leak.text, "in 10000 blocks");
  EXPECT_HAS(leak.text, "allocated at wrapper<char> (mistakes.cpp:");
  EXPECT_TRUE(names(outcome, leak, "allocated at", "allocation"));
  EXPECT_HAS(leak.text, "with sycl::free");
  EXPECT_LE(lines_in(leak.text), 7);
  EXPECT_FALSE(outcome.says(pool_notice));
  EXPECT_HAS(outcome.err, "fails no run; --check=full makes it an error");
  const Outcome full = run("many_leaks", {.flags = {"--error-exitcode=9", "--check=full"}, .status = 9});
  EXPECT_FALSE(full.says("fails no run")) << full;
}

TEST_P(SyclFindings, ATestRunSeesACopyPastASmallBlock) {
  const Outcome outcome = run("long_copy", {.flags = {"--error-exitcode=9"}, .status = 9});
  ASSERT_EQ(outcome.ids(), Words{"out-of-bounds"}) << outcome;
  EXPECT_TRUE(names(outcome, outcome.findings()[0], "at", "copy"));
  EXPECT_TRUE(names(outcome, outcome.findings()[0], "allocated at", "allocation"));
  EXPECT_HAS(outcome.err, "queue::memcpy");
}

// With SYCL's pool replaced the second adapter makes a blocking free, where that pool would not have waited.
// The program ends before the copy starts, so the long delay costs no time. Naming the free's stack must not
// use it up.
TEST_P(SyclFindings, AFreeUnderACopyIsFound) {
  const Environment env{{"ZEMEM_SIM_DELAY", "30000000"}, {"UR_L0_USE_IMMEDIATE_COMMANDLISTS", "1"}};
  for (const char* flag : {"--check=full", "--sycl-pool=replace"}) {
    const Outcome outcome = run("early_free", {.flags = {flag}, .env = env});
    ASSERT_EQ(outcome.ids(), Words{"freed-in-flight"}) << outcome;
    EXPECT_TRUE(names(outcome, outcome.findings()[0], "at", "free"));
    EXPECT_TRUE(names(outcome, outcome.findings()[0], "appended at", "copy"));
    EXPECT_HAS(outcome.err, "sycl::free does not wait");
  }
}

TEST_P(SyclFindings, AFreeThatItsPoolWouldHaveKeptDoesNotWaitForAKernel) {
  for (const char* flag : {"--check=full", "--sycl-pool=replace"}) {
    const Outcome outcome = run("free_under_polling_kernel",
                                {.flags = {flag}, .env = {{"UR_L0_USE_IMMEDIATE_COMMANDLISTS", "1"}}});
    EXPECT_HAS(outcome.out, "returned");
    EXPECT_EQ(outcome.ids(), Words{}) << outcome;
  }
}

TEST_P(SyclFindings, AKernelStillGetsTheBytesOfABlockThatWasFreedTooEarly) {
  const Outcome outcome =
      run("early_free_under_kernel",
          {.flags = {"--check=full"}, .env = {{"UR_L0_USE_IMMEDIATE_COMMANDLISTS", "1"}}});
  EXPECT_HAS(outcome.out, "read 7");
  ASSERT_EQ(outcome.ids(), Words{"freed-in-flight"}) << outcome;
  EXPECT_TRUE(names(outcome, outcome.findings()[0], "at", "free"));
}

// The second adapter makes a probe resident as it builds the queue, and so throws before the allocation.
TEST_P(SyclFindings, ANullOrExceptionFromFailedResidencyIsExplained) {
  const bool throws = GetParam() == Adapter::v2;
  const Outcome outcome = run("no_room", {.env = {{"ZEMEM_SIM_FAIL_FUNCTION", "zeContextMakeMemoryResident"}},
                                          .status = throws ? 1 : 0});
  EXPECT_HAS(outcome.err, "[out-of-memory]: zeContextMakeMemoryResident");
  if (throws) return;
  EXPECT_HAS(outcome.out, "no_room: null");
  EXPECT_TRUE(std::ranges::any_of(outcome.findings(), [&](const Finding& finding) -> bool {
    return finding.id == "out-of-memory" && names(outcome, finding, "at", "allocation");
  })) << outcome;
}

TEST_P(SyclFindings, ItsOwnObjectsAreCountedButAreNoLeak) {
  const Outcome outcome = run("many_queues", {.env = {{"ZEMEM_SIM_TOTAL", "3GiB"}}});
  EXPECT_EQ(outcome.ids(), Words{"out-of-memory"}) << outcome;
  EXPECT_TRUE(outcome.says("Objects: 15") || outcome.says("Objects: 30")) << outcome;
}

TEST_P(SyclFindings, AKeptPoolIsNamedOnceAndItsSlabsAreNoLeaks) {
  const Outcome by_default = run("clean_exit");
  EXPECT_TRUE(by_default.err.starts_with(pool_notice)) << by_default;
  EXPECT_HAS(by_default.err, "--sycl-pool=replace");
  EXPECT_EQ(lines_in(by_default.err), 2) << by_default;
  EXPECT_SILENT(run("clean_exit", {.flags = {"--sycl-pool=keep"}}));
  EXPECT_SILENT(run("clean_exit", {.flags = {"--sycl-pool=keep", "--check=full"}}));
  EXPECT_SILENT(run("clean_exit", {.flags = {"--sycl-pool=replace"}}));
  EXPECT_SILENT(run("clean_exit", {.flags = {"--check=full"}}));
}

TEST_P(SyclFindings, AReportSaysThatAKeptPoolHidesTheBlocks) {
  for (const std::string pool : {"keep", "auto"}) {
    const std::string report = scratch(pool + ".json");
    run("clean_exit", {.flags = {"--sycl-pool=" + pool, "--report=" + report}});
    EXPECT_EQ(contains(run_program({zemem_command(), "report", report}).out, "SYCL's own pool was on"),
              pool == "keep");
  }
}

TEST_P(SyclFindings, ABlockTooLargeForAKeptPoolIsStillALeak) {
  const Outcome outcome = run("large_leak");
  EXPECT_TRUE(names(outcome, outcome.finding("leak"), "allocated at", "allocation"));
}

TEST_P(SyclFindings, TheUsersOwnVariablesWin) {
  const Outcome configured =
      run("two_leaks", {.flags = {"--check=full"}, .env = {{"UR_L0_USM_ALLOCATOR", "1"}}});
  EXPECT_EQ(configured.ids(), Words{});
  EXPECT_HAS(configured.err, "without UR_L0_USM_ALLOCATOR");
  const Outcome disabled =
      run("two_leaks", {.flags = {"--sycl-pool=keep"}, .env = {{"UR_L0_DISABLE_USM_ALLOCATOR", "0"}}});
  EXPECT_TRUE(disabled.says("[leak]")) << disabled;
}

TEST_P(SyclFindings, LeaksThroughOneWrapperNameTheirCallers) {
  const Outcome outcome = run("two_leaks", {.flags = {"--check=full"}, .env = {{"PMI_RANK", "1"}}});
  ASSERT_EQ(outcome.ids(), (Words{"leak", "leak"})) << outcome;
  EXPECT_TRUE(names(outcome, outcome.findings()[0], "allocated at", "first"));
  EXPECT_TRUE(names(outcome, outcome.findings()[1], "allocated at", "second"));
  EXPECT_HAS(outcome.err, "(rank 1)");
  EXPECT_HAS(outcome.err, "via sycl::malloc_device<float> [");
  EXPECT_FALSE(outcome.says("libumf"));
  EXPECT_HAS(run("two_leaks", {.flags = {"--check=full", "--frames=all"}}).err, "(libumf.so");
}

TEST_P(SyclFindings, ALeakedBufferNamesTheCommandThatUsedIt) {
  const Outcome outcome = run("leaked_buffer", {.flags = {"--check=full"}});
  ASSERT_EQ(outcome.ids(), Words{"leak"}) << outcome;
  EXPECT_TRUE(names(outcome, outcome.findings()[0], "allocated at", "use"));
  EXPECT_HAS(outcome.err, "Destroy the sycl::buffer");
  EXPECT_LE(lines_in(outcome.findings()[0].text), 6) << outcome;
}

TEST_P(SyclFindings, AUseAfterFreeIsShort) {
  const Outcome outcome = run("stale_copy", {.flags = {"--check=full"}});
  const Finding finding = outcome.finding("use-after-free");
  EXPECT_TRUE(names(outcome, finding, "at", "copy"));
  EXPECT_TRUE(names(outcome, finding, "freed at", "free"));
  EXPECT_TRUE(names(outcome, finding, "allocated at", "allocation"));
  EXPECT_LE(lines_in(finding.text), 13) << outcome;
}

TEST_P(SyclFindings, EachBadFreeGetsItsFinding) {
  for (const std::string flag : {"--check=full", "--error-exitcode=9"}) {
    const Outcome outcome = run("bad_frees", {.flags = {flag}, .status = flag == "--check=full" ? 0 : 9});
    ASSERT_EQ(outcome.ids(), (Words{"interior-free", "double-free", "foreign-free", "leak"})) << outcome;
    const std::vector<Finding> found = outcome.findings();
    EXPECT_TRUE(names(outcome, found[0], "at", "interior"));
    EXPECT_TRUE(names(outcome, found[0], "allocated at", "other"));
    EXPECT_HAS(found[0].text, "]: sycl::free of 0x");
    EXPECT_HAS(found[0].text, "Give sycl::free");
    EXPECT_TRUE(names(outcome, found[1], "allocated at", "allocation"));
    EXPECT_TRUE(names(outcome, found[1], "at", "again"));
    EXPECT_TRUE(names(outcome, found[2], "at", "foreign"));
    if (flag != "--check=full") continue;
    EXPECT_TRUE(names(outcome, found[1], "freed at", "free"));
  }
}

TEST_P(SyclFindings, AKernelOnStreamOrderedMemoryIsSilent) {
  for (const Words& flags : {Words{"--error-exitcode=9"}, Words{"--error-exitcode=9", "--check=full"}}) {
    const Outcome outcome = run("stream_ordered", {.flags = flags, .env = {{"ZEMEM_SIM_DELAY", "20"}}});
    EXPECT_SILENT(outcome);
    EXPECT_HAS(outcome.out, "stream_ordered: 63\n");
  }
}

TEST_P(SyclFindings, FailAtCountsTheProgramsAllocations) {
  // Intel's driver gets other probes than the simulator does.
  for (const char* model : {"host", "tgllp"}) {
    if (GetParam() == Adapter::v2 && model != std::string("host")) continue;
    const Outcome outcome = run("three_allocations", {.flags = {"--fail-at=2"}, .model = model});
    EXPECT_HAS(outcome.out, "0 worked\nthree_allocations: 1 failed\nthree_allocations: 2 worked\n");
    EXPECT_TRUE(names(outcome, outcome.finding("injected"), "at", "allocation"));
  }
}

TEST_P(SyclFindings, ProbesDoNotCountAsSomethingChecked) {
  const Outcome outcome = run("only_a_queue", {.flags = {"--error-exitcode=9"}});
  EXPECT_EQ(outcome.ids(), Words{"nothing-checked"});
  EXPECT_HAS(outcome.err, "ONEAPI_DEVICE_SELECTOR");
}

TEST_P(SyclFindings, ATestRunOnAnotherBackEndSaysThatNothingWasChecked) {
  const Environment env{{"ONEAPI_DEVICE_SELECTOR", "opencl:*"}};
  const Outcome outcome = run("many_leaks", {.flags = {"--check=full"}, .env = env, .status = any_status});
  EXPECT_HAS(outcome.err, "zemem: nothing was checked");
  EXPECT_HAS(outcome.err, "Unset ONEAPI_DEVICE_SELECTOR");
  EXPECT_FALSE(run("many_leaks", {.env = env, .status = any_status}).says("zemem:"));
}

}  // namespace
}  // namespace zemem::test
