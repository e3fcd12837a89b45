// Stacks name the right code, all of it or with a mark, and suppressions take them as they are printed.
#include <filesystem>
#include <sstream>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

const Gpu* plugins_gpu = nullptr;

// Gives the address of the plugin's entry point.
void* leak_in_plugin(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  void* enter = dlsym(library, "enter");
  reinterpret_cast<void (*)(void (*)())>(enter)([] { plugins_gpu->allocate(Kind::device, 1 * MiB); });
  dlclose(library);
  return enter;
}

Outcome leak_in_each_plugin(const Words& flags) {
  return in_child({.flags = flags}, [] {
    const Gpu gpu;
    plugins_gpu = &gpu;
    std::set<void*> addresses;
    // The first round lets the layer map what it needs, so that the other two load their plugins at the same
    // address.
    for (const char* name : {"libfirst_plugin.so", "libfirst_plugin.so", "libsecond_plugin.so"})
      addresses.insert(MARKED("call", leak_in_plugin(test_file(name))));
    EXPECT_TRUE(addresses.size() < 3 || sanitized);
  });
}

TEST(StackNames, ALibraryAtTheAddressOfAnUnloadedOneHasItsOwnName) {
  const Outcome run = leak_in_each_plugin({});
  ASSERT_EQ(run.ids(), (Words{"leak", "leak"})) << run;
  EXPECT_HAS(run.findings()[0].text, "from first_plugin (plugin.c:");
  EXPECT_HAS(run.findings()[1].text, "from second_plugin (plugin.c:");
  EXPECT_HAS(run.findings()[1].text, run.place("call"));

  write_file(scratch("rules"), "leak:libfirst_plugin.so");
  const Outcome fewer = leak_in_each_plugin({"--suppressions=" + scratch("rules")});
  EXPECT_EQ(fewer.ids(), Words{"leak"});
  EXPECT_HAS(fewer.err, "from second_plugin (plugin.c:");
}

TEST(StackNames, ALibraryThatWasRebuiltDoesNotLendItsNamesToTheOldOne) {
  const Outcome run = in_child({.flags = {"--frames=all"}}, [] {
    const Gpu gpu;
    plugins_gpu = &gpu;
    for (const char* name : {"libfirst_plugin.so", "libsecond_plugin.so"}) {
      std::filesystem::remove(scratch("libplugin.so"));
      std::filesystem::copy_file(test_file(name), scratch("libplugin.so"));
      leak_in_plugin(scratch("libplugin.so"));
    }
  });
  ASSERT_EQ(run.ids(), (Words{"leak", "leak"})) << run;
  EXPECT_HAS(run.findings()[0].text, "from libplugin.so+0x");
  EXPECT_HAS(run.findings()[1].text, "from second_plugin (plugin.c:");
}

void leak_at_depth(const Gpu& gpu, int depth) {
  if (depth > 0) return leak_at_depth(gpu, depth - 1);
  gpu.allocate(Kind::device, 1 * MiB);
}

TEST(StackNames, DeepStacksKeepTheirCallersOrAreMarkedAsCut) {
  const Outcome run = in_child({}, [] {
    const Gpu gpu;
    MARKED("first", leak_at_depth(gpu, 90));
    MARKED("second", leak_at_depth(gpu, 90));
    leak_at_depth(gpu, 200);
  });
  const std::vector<Finding> leaks = run.findings();
  ASSERT_EQ(leaks.size(), 3U) << run;
  EXPECT_HAS(leaks[0].text, run.place("first"));
  EXPECT_HAS(leaks[1].text, run.place("second"));
  EXPECT_HAS(leaks[1].text, ") [90 frames]");
  EXPECT_FALSE(leaks[1].has("not recorded"));
  EXPECT_HAS(leaks[2].text, "\n    (outer frames not recorded)");
}

TEST(StackNames, EachLineOfAPrintedStackWorksAsASuppression) {
  const auto leak = [](const Words& flags) {
    return in_child({.flags = flags}, [] { leak_at_depth(Gpu(), 2); });
  };
  std::string rules = "leak:nowhere (app.cpp:19)\n";
  int lines = 0;
  std::istringstream text(leak({}).finding("leak").text);
  for (std::string line; std::getline(text, line) && lines < 5;) {
    if (!line.starts_with("  allocated at ") && !line.starts_with("    from ")) continue;
    rules += "leak:" + line + '\n';
    ++lines;
  }
  ASSERT_EQ(lines, 5);
  write_file(scratch("rules"), rules);
  const Outcome run = leak({"--suppressions=" + scratch("rules"), "--log-level=info"});
  EXPECT_EQ(run.ids(), Words{});
  EXPECT_HAS(run.err,
             "this suppression matched nothing: " + scratch("rules") + ":1: leak:nowhere (app.cpp:19)");
  EXPECT_EQ(run.err.find("matched nothing"), run.err.rfind("matched nothing")) << run;
}

TEST(StackNames, UnderALauncherAFindingNamesItsRank) {
  const auto leak = [](const Environment& environment) {
    return in_child({.env = environment}, [] { leak_at_depth(Gpu(), 0); }).finding("leak").text;
  };
  EXPECT_HAS(leak({{"PMI_RANK", "2"}}), "zeContextDestroy (rank 2)\n");
  EXPECT_HAS(leak({{"RANK", "5"}, {"LOCAL_RANK", "1"}, {"WORLD_SIZE", "8"}}), "(rank 5)\n");
  EXPECT_FALSE(contains(leak({{"SLURM_PROCID", "0"}}), "(rank"));
}

}  // namespace
}  // namespace zemem::test
