// zemem run, env and info.
#include <csignal>
#include <nlohmann/json.hpp>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

Outcome zemem(Words words, const Environment& environment = {}) {
  words.insert(words.begin(), zemem_command());
  return run_program(words, environment);
}

TEST(Run, LeavesArgumentsStreamsStatusAndSignalsToTheProgram) {
  const Outcome run = zemem({"run", "--", "sh", "-c", R"(printf '%s|' "$@"; echo err >&2; exit 7)", "sh",
                             "--relaxed", "", "a b", "--", "$HOME"});
  EXPECT_EQ(run.out, "--relaxed||a b|--|$HOME|");
  EXPECT_EQ(run.err, "err\n");
  EXPECT_EQ(run.status, 7);
  EXPECT_EQ(zemem({"run", "sh", "-c", "kill -TERM $$"}).status, 128 + SIGTERM);
  EXPECT_EQ(zemem({"run", "--", scratch("missing")}).status, 127);
}

TEST(Run, RefusesABadValueBeforeItStartsAnything) {
  write_file(scratch("rules"), "leek:*\n");
  const std::map<std::string, std::string> complaints{
      {"--pool-threshold=3MiB", "2MiB"},
      {"--budget=1,5G", "'1,5G'"},
      {"--check=all", "basic"},
      {"--simulate=arc", "tgllp"},
      {"--simulate=", "needs a value"},
      {"--relaxed=", "needs a value"},
      {"--relaxd", "--relaxd"},
      {"--suppressions=" + scratch("rules"), "Did you mean leak?"},
      {"--suppressions=" + scratch("none"), "No such file"}};
  for (const auto& [flag, complaint] : complaints) {
    const Outcome run = zemem({"run", flag, "--", "echo", "started"});
    EXPECT_EQ(run.status, 2) << flag;
    EXPECT_EQ(run.out, "") << flag;
    EXPECT_HAS(run.err, complaint);
  }
  EXPECT_HAS(zemem({"run", "--", "true"}, {{"ZEMEM_BUDGET", "lots"}}).err, "ZEMEM_BUDGET");
  for (const char* command : {"run", "env"})
    EXPECT_HAS(zemem({command, "--simulate", "dg2", "true"}).err, "--simulate=dg2");
  EXPECT_EQ(zemem({"run", "--relaxed", "echo", "--mine=", "--simulate", "dg2"}).out,
            "--mine= --simulate dg2\n");
}

TEST(Run, NeverWritesTwoOutputsToOneFile) {
  const Outcome refused = zemem({"run", "--report=same", "--log-file=./same", "--", "true"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_HAS(refused.err, "the log and the report cannot both be written to same");
  in_child({.late_env = {{"ZEMEM_LOG_FILE", scratch("same")}, {"ZEMEM_TIMELINE", scratch("same")}}},
           [] { Gpu().allocate(Kind::device, 1); });
  EXPECT_HAS(read_file(scratch("same")), "the log and the timeline cannot both");
  EXPECT_HAS(read_file(scratch("same")), "warning[leak]");
}

TEST(Run, AFlagWinsOverItsVariable) {
  const Outcome run =
      zemem({"run", "--budget", "1.5 GB", "--", "printenv", "ZEMEM_BUDGET"}, {{"ZEMEM_BUDGET", "lots"}});
  EXPECT_EQ(run.out, "1.5 GB\n") << run;
}

TEST(Run, TheLayerAloneWarnsOfABadValueAndUsesTheDefault) {
  const Outcome run = in_child({.late_env = {{"ZEMEM_POOL_THRESHOLD", "huge"}}}, [] {
    const Gpu gpu;
    void* block = gpu.allocate(Kind::device, default_threshold);
    EXPECT_TRUE(gpu.in_slab(block));
    gpu.free(block);
  });
  EXPECT_HAS(run.err, "'huge' for ZEMEM_POOL_THRESHOLD");
}

TEST(Env, KeepsAnyPathAsText) {
  const std::string path = scratch("it's $(echo x) `echo y` \\ \"z\".json");
  const Outcome run =
      run_program({"sh", "-c", R"sh(eval "$("$0" env --report "$1")" && printenv ZEMEM_REPORT)sh",
                   zemem_command(), path});
  EXPECT_EQ(run.out, path + "\n") << run;
}

TEST(Info, ShowsEachDevicesLimitsAsATableAndAsJson) {
  const Environment two_devices{{"CreateMultipleRootDevices", "2"}, {"LSAN_OPTIONS", "detect_leaks=0"}};
  const Outcome table = zemem({"info", "--simulate=dg2"}, two_devices);
  for (const char* part : {"simulated: ", "device 1: ", "4294959104", "available, with --relaxed"})
    EXPECT_HAS(table.out, part);

  const Outcome run = zemem({"info", "--simulate=dg2", "--relaxed", "--budget=6GiB", "--json"}, two_devices);
  const auto device = nlohmann::json::parse(run.out).at("devices").at(1);
  EXPECT_EQ(device.at("total"), 27487789056);
  EXPECT_EQ(device.at("max_alloc"), default_max_alloc);
  EXPECT_EQ(device.at("usable"), 6 * GiB);
  EXPECT_EQ(device.at("relaxed_limits"), true);
  EXPECT_EQ(device.at("pooled").at("device"), "slabs");
  EXPECT_EQ(device.at("pooled").at("shared"), "whole allocations");
}

TEST(Info, SaysThatItSimulatesAlsoAfterZememEnv) {
  for (const char* model : {"host", "tgllp"}) {
    const Outcome run = run_program(
        {"sh", "-c", R"sh(eval "$("$0" env --simulate="$1")" && "$0" info)sh", zemem_command(), model},
        {{"LSAN_OPTIONS", "detect_leaks=0"}});
    EXPECT_HAS(run.out, "simulated: ");
  }
}

TEST(Info, NeverSimulatesUnasked) {
  EXPECT_HAS(zemem({"env"}, {{"ZEMEM_SIMULATE", "dg2"}}).err, "ZEMEM_SIMULATE is ignored");
  const Outcome run = zemem({"info"}, {{"ZE_ENABLE_ALT_DRIVERS", scratch("no-driver.so")}});
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_HAS(run.err, "add --simulate");
}

}  // namespace
}  // namespace zemem::test
