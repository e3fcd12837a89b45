// The file that --html writes, and what headless Chromium makes of it.
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "report/support.hpp"

namespace zemem::report_tests {
namespace {

namespace fs = std::filesystem;

using PageFile = InScratchFolder;

TEST_F(PageFile, IsForItsOwnerAlone) {
  const std::string report = save("r.json", sample_report());
  fs::permissions(save("old.html", "<p>old"), fs::perms::others_read, fs::perm_options::add);
  for (const char* name : {"new.html", "old.html"}) {
    EXPECT_EQ(run({{report}, path(name)}).status, 0);
    EXPECT_EQ(fs::status(path(name)).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  }
}

TEST_F(PageFile, NeverReplacesAReport) {
  const std::string report = save("r.json", sample_report());
  fs::create_symlink(report, path("soft"));
  fs::create_hard_link(report, path("hard"));
  for (const std::string& name :
       {report, path("soft"), path("hard"), save("no-input.json", sample_report())}) {
    const Outcome outcome = run({{report}, name});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("would overwrite it"));
    EXPECT_EQ(contents_of(name), json_of(sample_report()));
  }
  EXPECT_THAT(run({{report, save("bad", "text")}, path("bad")}).err, HasSubstr("is an input"));
}

TEST_F(PageFile, SaysWhyItCannotBeWritten) {
  const Outcome outcome = run({{save("r.json", sample_report())}, path("absent/page.html")});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("page.html cannot be written: No such file or directory"));
}

class Browser : public InScratchFolder {
 protected:
  void SetUp() override {
    InScratchFolder::SetUp();
    if (std::system("command -v chromium >/dev/null") != 0) GTEST_SKIP() << "chromium is not on PATH";
  }

  std::string page_of(const std::vector<std::string>& files) const {
    EXPECT_EQ(run({files, path("page.html")}).status, 0);
    return contents_of(path("page.html"));
  }

  // The page's <main> once its scripts have run. A script error or a refusal by its policy is in `console`.
  std::string drawn(const std::string& page) {
    setenv("ZEMEM_TEST_FOLDER", fs::path(save("shown.html", page)).parent_path().c_str(), 1);
    const std::string command = fmt::format(
        R"(cd "$ZEMEM_TEST_FOLDER" && timeout 120 chromium --headless --disable-gpu --disable-quic --no-first-run )"
        "--disable-background-networking --disable-component-update --disable-sync --user-data-dir=profile "
        R"(--enable-logging=stderr --window-size=1200,900 {} --dump-dom "$PWD/shown.html" >dom 2>log)",
        geteuid() == 0 ? "--no-sandbox" : "");
    EXPECT_EQ(std::system(command.c_str()), 0) << contents_of(path("log"));
    console = contents_of(path("log"));
    const std::string dom = contents_of(path("dom"));
    const std::size_t start = dom.find("<main");
    return dom.substr(start, dom.find("</main>") - start);
  }

  static std::string with_script(std::string page, const std::string& script) {
    return page.insert(page.rfind("</body>"), R"(<script type="module">)" + script + "</script>");
  }

  // The same, after `script` has acted as a user. It has `say`, which adds a line to the page.
  std::string drawn_after(std::string page, const std::string& script) {
    const std::string policy = "Content-Security-Policy";
    page.replace(page.find(policy), policy.size(), "off");
    return drawn(with_script(
        page, R"(const say = (...words) => document.querySelector("main").append(words.join(" ") + "\n");)" +
                  script));
  }

  std::string console;
};

TEST_F(Browser, DrawsEveryPart) {
  const std::string main = drawn(page_of({save("r.json", sample_report())}));
  EXPECT_THAT(console, Not(HasSubstr("CONSOLE")));
  for (const char* part :
       {"./app --steps 9", "Device 0: Test GPU", ">budget 1 GiB<", ">total 2 GiB<", "over-budget ×3",
        "<b>load_weights</b>", "model.cpp:55", "libc.so.6+0x2724a", "Raise --budget.", "A map of 1 slab"}) {
    EXPECT_THAT(main, HasSubstr(part));
  }
  // The failure came halfway through the run, and the plot spans 58 to 590.
  EXPECT_THAT(main, HasSubstr(R"(<circle cx="324")"));
  EXPECT_THAT(main, Not(testing::ContainsRegex("NaN|undefined|worst first")));
}

TEST_F(Browser, AnswersThePointer) {
  snapshot::Report report = sample_report();
  report.pools[0].slabs[0].runs = {{0, 512 * KiB, "LF.L"}};
  const std::string main = drawn_after(page_of({save("r.json", report)}), R"(
      const point = (element, type) => {
        const box = element.getBoundingClientRect();
        element.dispatchEvent(new PointerEvent(type, {clientX: box.x + box.width / 2, clientY: box.y + 2}));
      };
      const canvas = document.querySelector("canvas");
      say(...[100, 400, 600, 900].map((x) => canvas.getContext("2d").getImageData(x, 2, 1, 1).data.slice(0, 3)));
      point(canvas, "click");
      point(document.querySelector(".chart"), "pointermove");
      say("first site:", document.querySelector(".site b").textContent);)");
  EXPECT_THAT(main, HasSubstr("37,99,201 242,182,97 232,236,242 37,99,201\n"));
  EXPECT_THAT(main,
              AllOf(HasSubstr("0x7f0000200000: 900 bytes of 2 MiB in 3 blocks"), HasSubstr("opened at")));
  EXPECT_THAT(main, HasSubstr("900 MiB held, 896 MiB requested"));
  EXPECT_THAT(main, HasSubstr("first site: load_weights"));
}

TEST_F(Browser, KeepsNamesAsText) {
  const std::string name = "</script><img src=x><!--<script>\"'&amp;%DATA%\u202e";
  const std::string page = page_of({save("<u>\xff.json", report_named(name)), save("1", quiet_rank(1, MiB))});
  // With the policy off, so that the escaping is what is tested.
  const std::string main = drawn_after(page, R"(
      for (const part of document.querySelectorAll('details:not([open])')) part.dispatchEvent(new Event("toggle"));
      say("foreign elements:", document.querySelectorAll("img, u, main script").length);)");
  EXPECT_THAT(console, Not(HasSubstr("CONSOLE")));
  EXPECT_THAT(main, HasSubstr("foreign elements: 0\n"));
  EXPECT_THAT(
      main,
      HasSubstr(
          R"(<h1>&lt;/script&gt;&lt;img src=x&gt;&lt;!--&lt;script&gt;"'&amp;amp;%DATA%\u{202e}</h1>)"));
  EXPECT_THAT(main, AllOf(HasSubstr("0xffff800000000000"), Not(HasSubstr("\u202e"))));
}

TEST_F(Browser, RunsNoScriptButItsOwnAndDrawsAnEmptyReport) {
  const std::string main = drawn(with_script(page_of({save("r.json", snapshot::Report{})}),
                                             R"(document.querySelector("main").append("intruder"))"));
  EXPECT_THAT(console, HasSubstr("Content Security Policy"));
  EXPECT_THAT(main, AllOf(HasSubstr("Host memory"), Not(testing::ContainsRegex("intruder|NaN|undefined"))));
}

TEST_F(Browser, ShowsTheRanksAndTheWorst) {
  std::vector<std::string> files;
  for (int rank = 0; rank < 20; ++rank) {
    snapshot::Report report = quiet_rank(rank, rank == 13 ? GiB : MiB);
    report.findings = {sample_report().findings[0]};
    files.push_back(save(std::to_string(rank), report));
  }
  const std::string main = drawn_after(page_of(files), R"(
      const rows = () => document.querySelectorAll("tbody tr").length;
      const before = rows();
      document.querySelector(".scrolls .more").click();
      say("rows:", before, rows());)");
  EXPECT_THAT(main, AllOf(HasSubstr("20 reports, worst first"), HasSubstr("rank 13 · pid"),
                          HasSubstr("rows: 6 20\n")));
  EXPECT_EQ(occurrences(main, "20 times in ranks 0-19"), 1U);
}

TEST_F(Browser, BuildsLittleForAMillionBlocks) {
  const std::string page = page_of({save("r.json", largest_report())});
  EXPECT_LT(page.size(), 8 * MiB);
  const std::string main = drawn(page);
  EXPECT_THAT(main, AllOf(HasSubstr("A map of 8,192 slabs"), HasSubstr("1,000,000 blocks")));
  EXPECT_LT(occurrences(main, "</"), 1000U);
}

}  // namespace
}  // namespace zemem::report_tests
