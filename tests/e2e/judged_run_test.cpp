// What changes when someone relies on a run's verdict.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

const Words judging_flags{"--check=full", "--error-exitcode=9", "--abort-on-error", "--fail-at=5"};

TEST(JudgedRun, ThatAllocatesNothingSaysSo) {
  for (const std::string& flag : judging_flags) {
    const Outcome run = in_child({.flags = {flag}}, [] { const Gpu gpu; });
    EXPECT_EQ(run.ids(), Words{"nothing-checked"}) << flag;
    EXPECT_EQ(run.finding("nothing-checked").severity, "warning");
  }
  EXPECT_SILENT(in_child({}, [] { const Gpu gpu; }));
  EXPECT_SILENT(run_under_zemem({.flags = {"--check=full"}}, {"true"}));
}

// The value that a program finds in the switch of SYCL's pool.
std::string sycl_switch(const Options& options, Words command = {}) {
  command.insert(command.end(), {"sh", "-c", "printf %s ${UR_L0_DISABLE_USM_ALLOCATOR-unset}"});
  return run_under_zemem(options, command).out;
}

TEST(JudgedRun, TurnsSyclsPoolOff) {
  for (const std::string& flag : judging_flags) {
    EXPECT_EQ(sycl_switch({.flags = {flag}}), "zemem") << flag;
    EXPECT_EQ(sycl_switch({.flags = {flag, "--sycl-pool=keep"}}), "unset") << flag;
  }
  EXPECT_EQ(sycl_switch({.env = {{"ZEMEM_SYCL_POOL", " Replace\r"}}}), "zemem");
  EXPECT_EQ(sycl_switch({.env = {{"ZEMEM_ERROR_EXITCODE", "0x10"}}}), "zemem");
  EXPECT_EQ(sycl_switch({.flags = {"--error-exitcode=0", "--abort-on-error=no", "--fail-at=none"}}), "unset");
  EXPECT_EQ(sycl_switch({.flags = {"--check=full"}, .env = {{"UR_L0_DISABLE_USM_ALLOCATOR", "0"}}}), "0");
  EXPECT_EQ(sycl_switch({.flags = {"--check=full"}}, {zemem_command(), "run", "--check=basic", "--"}),
            "unset");
}

}  // namespace
}  // namespace zemem::test
