// Missing waits in a SYCL program. The scenarios are in sycl/order.cpp.
#include "kernels/harness.hpp"

namespace zemem::test {
namespace {

Outcome run_in_order_check(const Words& scenarios, Adapter adapter, const char* delay) {
  return run_sycl("order", scenarios,
                  {.flags = {"--check=full", "--kernel-checks=order"},
                   .env = {{"ZEMEM_SIM_DELAY", delay}, {"UR_L0_USE_IMMEDIATE_COMMANDLISTS", "1"}}},
                  adapter);
}

class MissingWaits : public testing::TestWithParam<Adapter> {
  void SetUp() override { NEEDS(Engine::intel); }
};
INSTANTIATE_TEST_SUITE_P(With, MissingWaits, testing::Values(Adapter::v1, Adapter::v2), by_name);

TEST_P(MissingWaits, AreNamedWithBothLinesWhateverTheTiming) {
  struct Case {
    const char *scenario, *id, *says, *at, *other_label, *other;
  };
  const std::vector<Case> cases{
      {"strides", "missing-wait", "reads a 16-byte device block on device 0 that an unfinished copy writes",
       "read of strides", "copy submitted at", "copy of strides"},
      {"two_queues", "missing-wait", "that an unfinished fill writes", "increment", "fill submitted at",
       "fill"},
      {"two_kernels", "missing-wait", "that the unfinished kernel increment::lambda", "increment"},
      {"local_source", "missing-wait", "a copy reads 64 bytes of host memory that changed",
       "copy of a local"},
      {"early_read", "missing-wait", "the host reads a 400-byte shared block", "early read"},
      {"lucky_query", "missing-wait", "a fill writes a 400-byte device block", "lucky fill"},
      {"early_free", "freed-in-flight", "400-byte device block", "early free"}};
  for (const char* delay : {"0", "20000"}) {
    for (const Case& one : cases) {
      const Outcome run = run_in_order_check({one.scenario}, GetParam(), delay);
      const std::vector<Finding> findings = run.findings();
      ASSERT_EQ(findings.size(), 1U) << one.scenario << run;
      EXPECT_TRUE(findings[0].id == one.id && findings[0].has(one.says)) << run;
      EXPECT_TRUE(findings[0].stack_has("at", marked_line("sycl/order.cpp", one.at))) << run;
      EXPECT_TRUE(one.other == nullptr ||
                  findings[0].stack_has(one.other_label, marked_line("sycl/order.cpp", one.other)))
          << run;
    }
    const Outcome twins =
        run_in_order_check({"corrected", "strides", "two_queues", "two_kernels", "local_source", "early_read",
                            "early_free", "lucky_query", "neighbours", "system_call", "flag_after_data"},
                           GetParam(), delay);
    EXPECT_SILENT(twins);
    EXPECT_EQ(twins.out, "neighbours: 347 4\nsystem_call: 10000 1\nflag_after_data: 6\n");
  }
}

}  // namespace
}  // namespace zemem::test
