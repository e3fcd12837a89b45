// A program that has spent the address space that `ulimit -v` allows.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

class SpentAddressSpace : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (sanitized) GTEST_SKIP() << "a sanitizer reserves terabytes";
  }

  static Outcome run(const std::string& way) {
    return run_under_zemem({.model = GetParam()}, {"sh", "-c", R"(ulimit -v 1500000 && exec "$@")", "sh",
                                                   test_file("spends_address_space"), way});
  }
};
INSTANTIATE_TEST_SUITE_P(Model, SpentAddressSpace, testing::Values("host", "tgllp"), word_as_name);

TEST_P(SpentAddressSpace, ExplainsAnEventPoolThatFailsWithNames) {
  const Outcome outcome = run("pools");
  const Finding finding = outcome.finding("out-of-memory");
  EXPECT_TRUE(finding.has("zeEventPoolCreate failed")) << outcome;
  EXPECT_TRUE(finding.has("The process has run out of address space")) << outcome;
  EXPECT_TRUE(finding.has("1.43 GiB that ulimit -v allows")) << outcome;
  EXPECT_TRUE(finding.stack_has("at", "create_pools (spends_address_space.c:")) << outcome;
}

TEST_P(SpentAddressSpace, NamesAnErrorAndALeak) {
  const Outcome outcome = run("faults");
  EXPECT_TRUE(outcome.finding("double-free").stack_has("at", "main (spends_address_space.c:")) << outcome;
  EXPECT_TRUE(outcome.finding("leak").stack_has("allocated at", "main (spends_address_space.c:")) << outcome;
}

}  // namespace
}  // namespace zemem::test
