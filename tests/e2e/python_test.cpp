// Python's frames in stacks, for each interpreter in ZEMEM_TESTED_PYTHONS, or else for python3.
#include <sstream>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

Words split(const std::string& text, char separator) {
  Words parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

Words interpreters() {
  const char* chosen = std::getenv("ZEMEM_TESTED_PYTHONS");
  return split(chosen == nullptr ? "/usr/bin/python3" : chosen, ':');
}

class Python : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (sanitized) GTEST_SKIP() << "Python is not built with the sanitizer that this layer needs";
  }

  static Outcome run_scenario(const std::string& scenario, const Options& options = {}) {
    return run_under_zemem(
        options, {GetParam(), test_file("python_stacks.py"), test_file("libblock_library.so"), scenario});
  }
};
INSTANTIATE_TEST_SUITE_P(Each, Python, testing::ValuesIn(interpreters()));

// A finding's frames in files that end so, as "f (a.py:1) < g (b.py:2)".
std::string frames_in(const Finding& finding, const Words& endings) {
  std::string frames;
  for (const std::string& line : split(finding.text, '\n')) {
    if (std::ranges::none_of(endings, [&](const auto& ending) { return contains(line, ending + ':'); }))
      continue;
    const std::string label = line.starts_with("    from ") ? "    from " : "  allocated at ";
    frames += (frames.empty() ? "" : " < ") + line.substr(label.size());
  }
  return frames;
}

TEST_P(Python, FramesAreThoseThatPythonItselfSees) {
  for (const char* check : {"--check=basic", "--check=full"}) {
    const Outcome run = run_scenario("everywhere", {.flags = {check, "--frames=all"}});
    std::string found;
    std::vector<Finding> leaks = run.findings();
    std::ranges::reverse(leaks);
    for (const Finding& leak : leaks)
      found += split(leak.text, ' ').at(2) + '\t' + frames_in(leak, {".py"}) + '\n';
    EXPECT_EQ(leaks.size(), 17U) << run;
    EXPECT_EQ(found, run.out);
  }
}

TEST_P(Python, FramesAreInOrderWithTheNativeOnes) {
  const Outcome run = run_scenario("called_back");
  Words functions;
  for (const std::string& frame : split(frames_in(run.finding("leak"), {".py", "block_library.c"}), '('))
    functions.push_back(split(split(frame, ' ').back(), '.').back());
  functions.pop_back();
  EXPECT_EQ(functions, (Words{"allocate", "leak", "inner", "call_back", "called_back", "<module>"})) << run;
  EXPECT_LE(split(run.err, '\n').size(), 13U) << run;
}

TEST_P(Python, EachFunctionIsOneSiteAndCanBeSuppressed) {
  const Outcome run = run_scenario("two_functions");
  ASSERT_EQ(run.ids(), (Words{"leak", "leak"})) << run;
  EXPECT_HAS(run.findings()[0].text, "second (python_stacks.py:");
  EXPECT_HAS(run.findings()[1].text, "first (python_stacks.py:");

  write_file(scratch("rules"), "leak:" + frames_in(run.findings()[0], {".py"}));
  const Outcome fewer = run_scenario("two_functions", {.flags = {"--suppressions=" + scratch("rules")}});
  ASSERT_EQ(fewer.ids(), Words{"leak"}) << fewer;
  EXPECT_HAS(fewer.err, "first (python_stacks.py:");
}

TEST_P(Python, ADeepStackIsMarkedAsCut) {
  const Outcome run = run_scenario("deep");
  EXPECT_HAS(run.err, "from deep (python_stacks.py:");
  EXPECT_HAS(run.err, ") [127 frames]\n    (outer frames not recorded)\n  Free");
  EXPECT_FALSE(run.says("the C library") || run.says("_start")) << run;

  const Outcome mixed = run_scenario("deep_and_called_back");
  EXPECT_LT(mixed.err.find("from leak ("), mixed.err.find("from call_back (")) << mixed;
  EXPECT_LT(mixed.err.find("from call_back ("), mixed.err.find("from deep (")) << mixed;
  EXPECT_HAS(mixed.err, " frames]\n    (outer frames not recorded)\n  Free");
}

TEST_P(Python, ALoopThatKeepsEachResultIsTheHolder) {
  const Outcome run =
      run_scenario("keeps_each_result", {.flags = {"--budget=64MiB", "--report", scratch("mem.json")}});
  const Finding failure = run.finding("over-budget");
  EXPECT_HAS(failure.line_with("56 MiB in 56 blocks via"), "step (" + run.out + ")") << run;
  EXPECT_HAS(failure.line_with("8 MiB in 1 block via"), "load (python_stacks.py:") << run;
  const std::string summary = run_program({zemem_command(), "report", scratch("mem.json")}).out;
  EXPECT_HAS(summary, "/python_stacks.py\n  run as " + GetParam() + ' ');
  EXPECT_HAS(summary, " keeps_each_result\n  pid ");
}

TEST_P(Python, ShutdownMayFreeTheFramesOfDaemonThreadsThatAllocate) {
  for (int attempt = 0; attempt < 3; ++attempt)
    run_scenario("daemons", {.flags = {"--check=full"}, .status = 5});
}

TEST_P(Python, BlocksThatItCouldNotFreeGetOneLineAndNoError) {
  const auto run = [](const std::string& ending, int status) {
    return run_under_zemem({.flags = {"--check=full", "--error-exitcode=9"}, .status = status},
                           {GetParam(), test_file("python_stacks.py"), test_file("libblock_library.so"),
                            "leak_beside_a_thread", ending});
  };
  for (const std::string ending : {"sleeps", "spins", "exits_in_c"}) {
    const Outcome outcome = run(ending, 0);
    EXPECT_EQ(split(outcome.err, '\n').size(), 1U) << outcome;
    EXPECT_HAS(outcome.err, ending == "exits_in_c" ? "without shutting Python down" : "daemon thread");
  }
  for (const char* ending : {"ends", "is_joined"}) EXPECT_EQ(run(ending, 9).ids(), Words{"leak"}) << ending;
}

TEST(UnknownPython, GetsNativeFramesAndOneNotice) {
  for (const std::string version :
       {"3.9.1", "3.99.0", "4.0.0", "3.13.0b1", "3.13.0", "3.10.0", "3.11.0", "3.12.0"}) {
    const Outcome run =
        run_under_zemem({.flags = {"--check=full"}}, {test_file("strange_python"), version + " (main)"});
    EXPECT_HAS(run.finding("leak").text, "main (strange_python.c:");
    const auto is_notice = [&](const std::string& line) {
      return line.starts_with("zemem: stacks have no Python frames") && contains(line, version);
    };
    EXPECT_EQ(std::ranges::count_if(split(run.err, '\n'), is_notice), 1) << version << '\n' << run;
  }
}

}  // namespace
}  // namespace zemem::test
