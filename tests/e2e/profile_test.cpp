// Which line held the memory: the Holder lines, the summary and the page must give one answer, and the right
// one.
#include <csignal>
#include <regex>

#include "report/browser.hpp"
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

using report_tests::Chromium;

// The first row of a list of call sites.
struct TopLine {
  std::string size;  // as printed, with the mark of an estimate
  std::string function;
  std::string location;

  bool operator==(const TopLine&) const = default;
  double mebibytes() const {
    return size.ends_with(" MiB") ? std::stod(size.substr(size.starts_with('~') ? 1 : 0)) : -1;
  }
  friend std::ostream& operator<<(std::ostream& stream, const TopLine& line) {
    return stream << line.size << ' ' << line.function << ' ' << line.location;
  }
};

// The first row after the last `heading`.
TopLine top_line(const std::string& text, const std::string& heading, const std::string& before,
                 const std::string& between) {
  const std::string rest = text.substr(std::min(text.rfind(heading), text.size()), 1500);
  std::smatch found;
  if (!std::regex_search(rest, found,
                         std::regex(before + R"((~?[\d.]+ [KM]iB))" + between + R"((\w+)\S* \((\S+)\))")))
    return {"none in " + text};
  return {found[1], found[2], found[3]};
}

class OutOfMemory : public testing::Test {
 protected:
  // Runs one way of programs/fills_memory.cpp. Gives the largest line at its latest failure.
  TopLine fill(const std::string& way, int status = 0) {
    log = run_under_zemem({.flags = {"--budget=256MiB", "--report", scratch("mem.json")},
                           .env = {{"ZEMEM_SIM_DEVICES", "2"}},
                           .status = status},
                          {test_file("fills_memory"), way});
    summary =
        run_program({zemem_command(), "report", scratch("mem.json"), "--html", scratch("mem.html")}).out;
    TopLine holder = top_line(log.err, "failure[over-budget]", "Holder: ", " in [^,]+, allocated by ");
    const std::string first_table = summary.substr(0, summary.find("\n\n", summary.find("Call sites: ")));
    EXPECT_EQ(top_line(first_table, " held\n", " ", R"( +(?:\+/-\S+ \S+ +)?\d+% +~?\d+ +)"), holder);
    if (Chromium::is_installed()) {
      page = Chromium(scratch("")).drawn_after(read_file(scratch("mem.html")), R"js(
          say("top:", ...[".number", "b"].map((part) => one(".site " + part).textContent), `(${one(".site .where").textContent})`);
          say("first band:", one(".bands b").textContent);)js");
      EXPECT_EQ(top_line(page, "top:", " ", " "), holder);
    }
    return holder;
  }

  void expect_in_both(const std::string& text) const {
    EXPECT_HAS(summary, text);
    EXPECT_TRUE(!Chromium::is_installed() || contains(page, text)) << text;
  }

  Outcome log;
  std::string summary;
  std::string page;
};

TEST_F(OutOfMemory, OfAlternatingSizesNamesTheLargerAndMarksTheEstimate) {
  const TopLine top = fill("alternates");
  EXPECT_EQ(top.function, "payload");
  EXPECT_TRUE(top.size.starts_with('~')) << top;
  EXPECT_NEAR(top.mebibytes(), 230, 28);  // over five standard deviations
  EXPECT_HAS(log.err, "(estimated to +/-");
  expect_in_both("~ marks an estimate");
}

TEST_F(OutOfMemory, AfterALargerHostBufferNamesTheDevicesLine) {
  const TopLine top = fill("host_first");
  EXPECT_EQ(top.function + ' ' + top.size, "activations 256 MiB");
  EXPECT_HAS(run_program({zemem_command(), "report", scratch("mem.json"), "--memory=host"}).out,
             "1  staging");
}

TEST_F(OutOfMemory, OnTheSecondDeviceNamesThatDevicesLine) {
  const TopLine top = fill("second_device");
  EXPECT_EQ(top.function + ' ' + top.size, "activations 256 MiB");
  expect_in_both("device 1 at its failure");
  EXPECT_FALSE(log.says("weights")) << log;
}

TEST_F(OutOfMemory, AddsUpTenCallPathsToOneLine) {
  const TopLine top = fill("ten_paths");
  EXPECT_EQ(top.function + ' ' + top.size, "tensor 216 MiB");
  EXPECT_HAS(log.err, "Holder: 40 MiB in 1 block, allocated by weights");
  EXPECT_TRUE(page.empty() || contains(page, "first band: tensor")) << page;
}

TEST_F(OutOfMemory, ForTheSecondTimeShowsTheFatalFailureAndKeepsTheFirst) {
  const TopLine top = fill("fails_twice", 128 + SIGABRT);
  EXPECT_EQ(top.function + ' ' + top.size, "results 256 MiB");
  EXPECT_HAS(log.finding("over-budget").text, "Holder: 200 MiB in 1 block, allocated by cache");
  expect_in_both("at its latest failure of 2");
  EXPECT_EQ(top_line(summary, "at its first failure", "\n +", R"( +\d+% +\d+ +)").function, "cache");
}

TEST_F(OutOfMemory, KeepsTheSlabsOfTheFailureAfterACleanUp) {
  const TopLine top = fill("sparse_slabs");
  EXPECT_EQ(top.function, "node");
  EXPECT_NEAR(top.mebibytes(), 110, 50);  // five standard deviations
  EXPECT_TRUE(std::regex_search(
      summary, std::regex(R"(Pools at the failure\n.*\n.* 768 +220 MiB +110 MiB +50% +7040)")))
      << summary;
  EXPECT_TRUE(page.empty() || contains(page, "768 slabs, 220 MiB · 50% used"));
}

TEST(RepeatedFailure, IsPrintedOnlyWhenItsHoldersChangeAndTheLatestIsNeverLost) {
  const Outcome run = in_child({.flags = {"--budget=64MiB", "--report", scratch("mem.json")}}, [] {
    const Gpu gpu;
    for (int round = 0; round < 12; ++round) {
      // Each round holds the memory from a different line than the round before, and the last round uses a
      // line of its own.
      void* held = nullptr;
      if (round == 11) held = gpu.allocate(Kind::device, 57 * MiB);
      if (round < 11 && round % 2 == 0) held = gpu.allocate(Kind::device, 50 * MiB);
      if (round < 11 && round % 2 == 1) held = gpu.allocate(Kind::device, 60 * MiB);
      void* refused = nullptr;
      for (int again = 0; again < 5; ++again)
        EXPECT_NE(gpu.try_allocate(Kind::device, 32 * MiB, &refused), ZE_RESULT_SUCCESS);
      gpu.free(held);
    }
  });
  EXPECT_EQ(run.ids(), Words(9, "over-budget")) << run;
  EXPECT_HAS(run.err.substr(std::min(run.err.find("the latest failure came after"), run.err.size())),
             "Holder: 57 MiB");
  EXPECT_HAS(run_program({zemem_command(), "report", scratch("mem.json")}).out,
             "at its latest failure of 60");
}

TEST(RepeatedFailure, IsPrintedAgainThoughMostOfTheMemoryIsFixed) {
  const Outcome run = in_child({.flags = {"--budget=256MiB"}}, [] {
    const Gpu gpu;
    void* weights = gpu.allocate(Kind::device, 220 * MiB);
    for (int round = 0; round < 2; ++round) {
      void* held = nullptr;
      if (round == 0) held = gpu.allocate(Kind::device, 30 * MiB);
      if (round == 1) held = gpu.allocate(Kind::device, 31 * MiB);
      void* refused = nullptr;
      EXPECT_NE(gpu.try_allocate(Kind::device, 32 * MiB, &refused), ZE_RESULT_SUCCESS);
      gpu.free(held);
    }
    gpu.free(weights);
  });
  EXPECT_EQ(run.ids(), Words(2, "over-budget")) << run;
}

TEST(Sampling, IsExactWithAnIntervalOfOneByteAndInFullMode) {
  for (const std::string flag : {"--sample-interval=1", "--check=full"}) {
    const Outcome run =
        run_under_zemem({.flags = {"--budget=4MiB", flag}}, {test_file("fills_memory"), "alternates"});
    std::smatch found;
    ASSERT_TRUE(std::regex_search(run.err, found, std::regex(R"(Holder: ~?(.+) in ~?(\d+) blocks.*payload)")))
        << run;
    EXPECT_NEAR(std::stod(found[1]) * MiB, std::stod(found[2]) * 60'000, 0.006 * MiB) << run;
    EXPECT_EQ(run.says("(estimated"), flag != "--check=full") << run;
  }
}

TEST(Watch, FollowsARunningProgramToItsEnd) {
  const std::string report = scratch("mem.json");
  const std::string screens = scratch("screens");
  in_child({.flags = {"--report", report}}, [&] {
    const auto wait_for = [&](const char* text) {
      while (!contains(read_file(screens), text)) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    };
    write_file(screens, "");
    setenv("COMMAND", zemem_command().c_str(), 1);
    setenv("FOLDER", scratch("").c_str(), 1);
    ASSERT_EQ(
        std::system(R"(timeout 100 "$COMMAND" report --watch "$FOLDER/mem.json" >>"$FOLDER/screens" 2>&1 &)"),
        0);
    wait_for("waiting for");
    const Gpu gpu;
    void* first = gpu.allocate(Kind::device, 8 * MiB);
    wait_for("Call sites");
    void* second = gpu.allocate(Kind::device, 24 * MiB);
    wait_for("+24 MiB");
    gpu.free(first);
    gpu.free(second);
  });
  for (int tries = 0; tries < 1000 && !contains(read_file(screens), "has ended"); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_HAS(read_file(screens), "The program has ended.\n");
}

}  // namespace
}  // namespace zemem::test
