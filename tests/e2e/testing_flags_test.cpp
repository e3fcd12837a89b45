// What changes with a testing flag: --check=full, --error-exitcode, --abort-on-error or --fail-at.
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

const Words testing_flags{"--check=full", "--error-exitcode=9", "--abort-on-error", "--fail-at=5"};

TEST(TestingFlags, MakeARunThatAllocatesNothingSaySo) {
  for (const std::string& flag : testing_flags) {
    const Outcome run = in_child({.flags = {flag}}, [] { const Gpu gpu; });
    EXPECT_EQ(run.ids(), Words{"nothing-checked"}) << flag;
    EXPECT_EQ(run.finding("nothing-checked").severity, "warning");
  }
  EXPECT_SILENT(in_child({}, [] { const Gpu gpu; }));
  EXPECT_SILENT(run_under_zemem({.flags = {"--check=full"}}, {"true"}));
}

// The values that a program finds in the switches of SYCL's pool and of OpenMP's two.
std::string switches(const Options& options, Words command = {}) {
  command.insert(command.end(), {"sh", "-c",
                                 "echo ${UR_L0_USM_ALLOCATOR-no} ${LIBOMPTARGET_LEVEL_ZERO_MEMORY_POOL-no} "
                                 "${LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD-no}"});
  return run_under_zemem(options, command).out;
}
const std::string all_set = "1;0;0 0 0\n";
const std::string none_set = "no no no\n";

TEST(TestingFlags, BypassTheRuntimesPoolsAsAReportDoes) {
  Words flags = testing_flags;
  flags.push_back("--report=" + scratch("report.json"));
  for (const std::string& flag : flags) {
    EXPECT_EQ(switches({.flags = {flag}}), all_set) << flag;
    EXPECT_EQ(switches({.flags = {flag, "--sycl-pool=keep"}}), none_set) << flag;
  }
  EXPECT_EQ(switches({.env = {{"ZEMEM_SYCL_POOL", " Replace\r"}}}), all_set);
  EXPECT_EQ(switches({.env = {{"ZEMEM_ERROR_EXITCODE", "0x10"}}}), all_set);
  EXPECT_EQ(
      switches({.flags = {"--error-exitcode=0", "--abort-on-error=no", "--fail-at=none", "--report=None"}}),
      none_set);
  EXPECT_EQ(switches({.flags = {"--check=full"}}, {zemem_command(), "run", "--check=basic", "--"}), none_set);
}

TEST(TestingFlags, LeaveTheUsersOwnSwitchesAlone) {
  const Words full_mode{"--check=full"};
  EXPECT_EQ(switches({.flags = full_mode, .env = {{"UR_L0_DISABLE_USM_ALLOCATOR", "0"}}}), "no 0 0\n");
  EXPECT_EQ(switches({.flags = full_mode, .env = {{"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "9"}}}),
            "1;0;0 0 9\n");
  EXPECT_EQ(switches({.flags = full_mode}, {"env", "UR_L0_USM_ALLOCATOR=1"}), "1 0 0\n");
  // A child that keeps the pools must not unset the user's variable, even if it has the value that the
  // preload would set.
  EXPECT_EQ(switches({.flags = full_mode, .env = {{"UR_L0_USM_ALLOCATOR", "1;0;0"}}},
                     {"env", "ZEMEM_SYCL_POOL=keep"}),
            "1;0;0 no no\n");
}

}  // namespace
}  // namespace zemem::test
