// What the text and the page say about a service whose memory grows. Each test runs one way of
// programs/growing_service.cpp.
#include <csignal>
#include <regex>

#include "report/browser.hpp"
#include "support/e2e.hpp"

namespace zemem::test {
namespace {

class GrowingService : public testing::Test {
 protected:
  static void run(const std::string& way, int status = 0) {
    run_under_zemem({.flags = {"--budget=256MiB", "--report", scratch("mem.json")}, .status = status},
                    {test_file("growing_service"), way, scratch("")});
  }

  // These give the text, and also write the page.
  static std::string summary() { return report({scratch("mem.json")}); }
  static std::string difference() { return report({"--diff", scratch("old.json"), scratch("new.json")}); }

  // The groups of the first match. All are empty if there is none, which fails the test.
  static Words match(const std::string& text, const std::string& pattern) {
    const std::regex expression(pattern);
    std::smatch found;
    if (std::regex_search(text, found, expression)) return {found.begin() + 1, found.end()};
    ADD_FAILURE() << pattern << " is not in:\n" << text;
    return Words(expression.mark_count());
  }

  // Runs `script` in the latest page, which must say these lines.
  static void expect_page_says(const std::string& script, const Words& lines) {
    if (!report_tests::Chromium::is_installed()) GTEST_SKIP() << "chromium is not on PATH";
    const report_tests::Chromium chromium(scratch(""));
    const std::string page = chromium.drawn_after(read_file(scratch("page.html")), R"js(
        const part = (row, selector) => row.querySelector(selector)?.textContent;
        const band = (row) => ["b", ".grown", ".number"].map((selector) => part(row, selector)).join("|");
        const site = (row) => ["b", ".number"].map((selector) => part(row, selector)).join("|");)js" +
                                                                                       script);
    EXPECT_FALSE(contains(chromium.console(), "CONSOLE")) << chromium.console();
    const std::string said = page.substr(std::min(page.find("</section>\n"), page.size()));
    for (const std::string& line : lines) EXPECT_HAS(said, '\n' + line + '\n');
  }

 private:
  static std::string report(Words arguments) {
    arguments.insert(arguments.begin(), {zemem_command(), "report", "--html", scratch("page.html")});
    const Outcome outcome = run_program(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }
};

TEST_F(GrowingService, ASmallLineThatGrowsComesBeforeEightLargeOnes) {
  run("ninth_line");
  // It is the only row. A sample of the history may have both the end of start-up and the first requests.
  const Words row = match(
      summary(),
      R"(Growth: device 0 from the end of start-up.*\n.*\n +(\+([\d.]+) MiB) .* 10 MiB  remember_request .*\n(?! ))");
  EXPECT_GE(std::atof(row[1].c_str()), 5);
  expect_page_says(
      R"js(say(band(one(".bands p"))); say("growing:", all(".bands .grown:not(:empty)").length);)js",
      {"remember_request|" + row[0] + "|10 MiB", "growing: 1"});
}

TEST_F(GrowingService, TheOneCallerOfAWrapperThatGrowsIsNamed) {
  run("wrapper");
  match(summary(), R"(Growth: .*\n.*\n.* make_buffer .*\n.* 10 MiB    via growing_caller .*\n(?! ))");
  match(
      difference(),
      R"(\+10 MiB +96 MiB +106 MiB +device 0  make_buffer .*\n +\+10 MiB +0 bytes +10 MiB +via growing_caller .*\n\n)");
  expect_page_says(R"js(
      const changes = () => all(".columns:has(.change) > :first-child .change").map(site).join(" ");
      say("all:", changes());
      find("growing_caller");
      say("found:", changes());
      say("band:", part(one(".bands .via"), "b"));)js",
                   {"all: make_buffer|+10 MiB growing_caller|+10 MiB",
                    "found: make_buffer|+10 MiB growing_caller|+10 MiB", "band: growing_caller"});
}

TEST_F(GrowingService, SmallBlocksThatGrowComeBeforeTheNoiseOfTwoCaches) {
  run("caches");
  // For a cache to come first, or the estimate to miss this range, takes over six standard deviations.
  const Words row = match(
      difference(),
      R"(Live when written: \+6 MiB in all\n.*\n +(~\+([\d.]+) MiB) +(\+/-[\d.]+ .iB) .* small_results )");
  EXPECT_NEAR(std::atof(row[1].c_str()), 6, 2.6);
  expect_page_says(R"js(say(site(one(".change")), part(one(".change"), ".number.muted").split(" · ")[0]);)js",
                   {"small_results|" + row[0] + ' ' + row[2]});
}

TEST_F(GrowingService, ALineWith80CallPathsHasAllItsBytesInBothCharts) {
  run("many_paths");
  match(summary(), R"(160 MiB +100% +80  make_tensor )");
  expect_page_says(R"js(
      say("list:", site(one(".site")));
      say("legend:", site(one(".bands p")), texts(".bands").includes("all other lines"));
      const boxes = all(".box").filter((box) => part(box, "b") === "make_tensor");
      say("icicle:", boxes.reduce((sum, box) => sum + parseFloat(box.lastChild.textContent), 0));)js",
                   {"list: make_tensor|160 MiB", "legend: make_tensor|160 MiB false", "icicle: 160"});
}

TEST_F(GrowingService, QueuesThatAFrameworkKeepsCountForTheUsersLine) {
  run("queues");
  match(summary(), R"(Driver objects.*\n.*\n +300 +0  command queues  run_job \(growing_service.cpp:\d+\))");
  match(difference(), R"(Live when written: driver objects\n.*\n +\+300 +0 +300  command queues  run_job )");
  expect_page_says(
      R"js(
      say("grew:", site(one(".change")), part(one(".change"), ".number.muted").split(" · ").slice(-2));
      say("has:", site(one(".objects")), part(one(".objects"), ".number.muted").split(" · ").slice(-2));)js",
      {"grew: run_job|+300 command queues,0 → 300", "has: run_job|300 command queues at the peak,300 live"});
}

TEST_F(GrowingService, TheFailureBeforeACrashIsInTheReport) {
  run("fatal_failure", 128 + SIGSEGV);
  match(
      summary(),
      R"(at its latest failure of 6, .*\n.* \(4 MiB\) failed.*\n.*\n.*\n +256 MiB +100% +64  fill_budget )");
  expect_page_says(
      R"js(say(one(".profile-title").textContent.split(",")[0], site(one(".site")), texts(".refusal").includes("(4 MiB)"));)js",
      {"device 0 at its latest failure of 6 fill_budget|256 MiB true"});
}

TEST_F(GrowingService, SoIsTheLastOfHundredsOfFailuresInQuickSuccession) {
  run("many_failures", 128 + SIGSEGV);
  match(summary(), R"((latest failure, number 400 |latest failure of 400, .*\n).* \(801 MiB\) failed)");
}

TEST_F(GrowingService, ACleanExitLeavesTheSlabsOfThePeak) {
  run("caches");
  // The copy is from within an eighth of the peak, which has 7,936 blocks.
  const Words pool = match(summary(), R"(Pools near the peak, after .*\n.*\n.*device 0 +(\d+) .* (\d+)\n)");
  EXPECT_GT(std::atoi(pool[1].c_str()), 5000);
  expect_page_says(
      R"js(say(one(".card:has(.map) h2").textContent.split(",")[0], one(".map").ariaLabel.split(".")[0]);)js",
      {"Slabs near the peak A map of " + pool[0] + " slabs"});
}

}  // namespace
}  // namespace zemem::test
