// The file that --html writes, and what headless Chromium makes of it.
#include <fmt/format.h>

#include "report/browser.hpp"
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
    if (!Chromium::is_installed()) GTEST_SKIP() << "chromium is not on PATH";
  }

  std::string page_of(const std::vector<std::string>& files, bool diff = false) const {
    EXPECT_EQ(run({.files = files, .html = path("page.html"), .diff = diff}).status, 0);
    return contents_of(path("page.html"));
  }

  Chromium chromium() const { return Chromium(path("")); }

  // Also checks that no script failed.
  std::string drawn_after(const std::string& page, const std::string& script) const {
    std::string main = chromium().drawn_after(page, script);
    EXPECT_THAT(chromium().console(), Not(HasSubstr("CONSOLE")));
    return main;
  }
};

TEST_F(Browser, DrawsEveryPart) {
  snapshot::Report report = sample_report();
  report.omitted_findings = {{"leak", "warning", 160, 160, MiB}};
  const std::string main = chromium().drawn(page_of({save("r.json", report)}));
  EXPECT_THAT(chromium().console(), Not(HasSubstr("CONSOLE")));
  for (const char* part :
       {"./app --steps 9", "Device 0: Test GPU", ">budget 1 GiB<", ">total 2 GiB<", "over-budget ×3",
        "<b>load_weights</b>", "model.cpp:55", "libc.so.6+0x2724a", "Raise --budget.", "A map of 1 slab",
        "device 0 at its failure", "Slabs at the failure", "Growth by line", "Call paths", ">~1.17 KiB<",
        "~ marks an estimate", "<strong>162</strong>", "1 failure, 161 warnings",
        "160 more places (1 MiB)"}) {
    EXPECT_THAT(main, HasSubstr(part));
  }
  EXPECT_THAT(main, Not(testing::ContainsRegex("NaN|undefined|worst first")));
}

TEST_F(Browser, AnswersThePointerAFingerAndTheKeyboard) {
  snapshot::Report report = quiet_rank(0, 900 * MiB);
  report.findings = sample_report().findings;
  std::vector<snapshot::Slab>& slabs = report.pools[0].slabs;
  slabs.resize(2, slabs[0]);
  slabs[0].runs = {{0, 512 * KiB, "LF.L"}};
  std::string alternating;
  while (alternating.size() < 4096) alternating += "LF";
  slabs[1] = {{0x9000'0000}, 2 * MiB, MiB, 2048, 3, {{{0, 512, alternating}}}};
  const std::string main = drawn_after(page_of({save("r.json", report)}), R"js(
      const canvas = one("canvas");
      const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
      const pixel = (x, y) => String(image.subarray(4 * (y * canvas.width + Math.floor(x * canvas.width))).slice(0, 3));
      say(...[0.1, 0.4, 0.6, 0.9].map((x) => pixel(x, 2)));
      say("alternating:", ...new Set(Array.from({length: 1600}, (_, at) => pixel(at % 100 / 102, 19 + Math.floor(at / 100)))));
      const chart = one(".chart");
      const value = () => chart.nextSibling.textContent;
      const axis = one(".axes line");
      say("mark:", (one(".mark circle").cx.baseVal.value - axis.x1.baseVal.value) / (axis.x2.baseVal.value - axis.x1.baseVal.value));
      point(chart, "pointerdown", "touch");
      point(chart, "pointerleave", "touch");
      say("tap:", value().split(": ")[1]);
      point(chart, "pointerleave");
      say("mouse left:", value().slice(0, 4));
      chart.focus();
      press("Home");
      press("ArrowRight");
      say("keys:", value());
      all(".chart")[1].focus();
      press("End");
      say("growth:", texts(".bands b"), texts(".bands .number"));
      point(one(".map"), "click");
      say("click:", one(".map + p").textContent);
      one(".map").focus();
      press("ArrowRight");
      say("next:", one(".map + p").textContent);)js");
  for (const char* line : {"37,99,201 242,182,97 232,236,242 37,99,201", "alternating: 242,182,97 37,99,201",
                           "mark: 0.5", "tap: 900 MiB held, 896 MiB requested", "mouse left: Peak",
                           "keys: At 1 s: 900 MiB held, 896 MiB requested",
                           "growth: load_weights|make_scratch|add_token 512 MiB|0 bytes|~900 bytes",
                           "click: 0x7f0000200000: 900 bytes of 2 MiB in 3 blocks",
                           "next: 0x90000000: 1 MiB of 2 MiB in 2,048 blocks"}) {
    EXPECT_THAT(main, HasSubstr(fmt::format("\n{}\n", line)));
  }
  EXPECT_THAT(main, HasSubstr("opened at"));
}

TEST_F(Browser, DividesAWrappersGrowthAmongItsCallersAndKeepsTheSmallOnesWithIt) {
  std::vector<std::pair<std::vector<FunctionAndLine>, Bytes>> sites{{{{"single", 5}}, 40 * MiB}};
  for (std::uint32_t path = 1; path <= 10; ++path)
    sites.push_back({{{"make", 20}, {fmt::format("layer{}", path), 100 + path}}, 2 * MiB * path});
  snapshot::Report report = with_sites(sites);
  snapshot::GrowthSample sample{0.5};
  for (const snapshot::Site& site : report.profiles[0].sites)
    sample.largest.push_back({site.stack, site.bytes, false});
  report.devices[0].memory.growth = {sample};
  EXPECT_THAT(drawn_after(page_of({save("r.json", report)}),
                          R"js(say(texts(".bands b")); say(texts(".bands .number"));)js"),
              AllOf(HasSubstr("\nmake|layer10|layer9|layer8|layer7|single\n"),
                    HasSubstr("\n110 MiB|20 MiB|18 MiB|16 MiB|14 MiB|42 MiB|40 MiB\n"),
                    HasSubstr("via other callers")));
}

TEST_F(Browser, OpensALineIntoItsCallersAndSearchesAllFrames) {
  std::vector<std::pair<std::vector<FunctionAndLine>, Bytes>> sites{{{{"single", 5}, {"main", 9}}, 40 * MiB}};
  for (std::uint32_t path = 1; path <= 10; ++path)
    sites.push_back(
        {{{"make", 20}, {fmt::format("layer{}", path), 100 + path}, {"main", 7}}, 2 * MiB * path});
  snapshot::Report report = with_sites(sites);
  report.stacks.back().insert(report.stacks.back().begin(), 2,
                              {"urUSMDeviceAlloc", "", 0, "/opt/libur_loader.so", {16}});
  const std::string main = drawn_after(page_of({save("r.json", report)}), R"js(
      const lines = () => texts(".lines > div > .list > .site > summary > :is(.path-name, .number:not(.muted))");
      say("lines:", lines());
      one(".site .more").click();
      say("callers:", all(".site .site").length, "focus:", document.activeElement.querySelector("b").textContent);
      const box = (name) => all(".box").find((each) => each.firstChild.textContent === name);
      const share = (name) => (box(name).offsetWidth / box("all").offsetWidth).toFixed(2);
      say("icicle:", share("single"), share("layer10"));
      box("layer10").click();
      say("zoomed:", texts(".box b"), share("make"), document.activeElement === box("layer10"));
      find("USMdevice");
      say("found:", lines(), one(".lines").previousSibling.textContent);
      one("label input").click();
      say("runtime:", texts(".box.found b"));
      find("absent");
      say("none:", all(".site, .box").length);)js");
  for (const char* line :
       {"lines: makemodel.cpp:20|110 MiB|singlemodel.cpp:5‹ main|40 MiB", "callers: 10 focus: layer4",
        "icicle: 0.27 0.13", "zoomed: all|main|layer10|make 1.00 true",
        "found: makemodel.cpp:20‹ layer10|20 MiB 1 of 11 call paths match, with 20 MiB.",
        "runtime: urUSMDeviceAlloc|urUSMDeviceAlloc", "none: 0"}) {
    EXPECT_THAT(main, HasSubstr(fmt::format("\n{}\n", line)));
  }
}

TEST_F(Browser, KeepsLinesAndLabelsReadableInANarrowPage) {
  const snapshot::Report report =
      with_sites({{{{"f" + std::string(900, 'T'), 77}, {std::string(900, 'c'), 1}}, MiB}});
  const std::string main = drawn_after(page_of({save("r.json", report)}), R"js(
      document.styleSheets[0].insertRule("html main { width: 360px; } ");
      document.styleSheets[0].insertRule("main .columns { display: block; }");
      tab("live");
      const where = one(".site .where");
      say("line shows:", where.getBoundingClientRect().right <= one(".site .path-name").getBoundingClientRect().right + 1,
          where.scrollWidth <= where.clientWidth && where.clientWidth > 50);
      say("label:", one(".chart svg").width.baseVal.value < 360, one(".axes text").getBoundingClientRect().height >= 11);)js");
  EXPECT_THAT(main, AllOf(HasSubstr("line shows: true true"), HasSubstr("label: true true")));
}

TEST_F(Browser, KeepsTheFunctionOfALongNameAndTheLegendsValuesInView) {
  const std::string scope = "inference::serving::memory::detail::PagedAttentionCache::";
  snapshot::Report report = with_sites({{{{scope + "allocate", 1}, {scope + "grow", 2}}, 9 * MiB},
                                        {{{scope + "allocate", 1}, {scope + "prefill", 3}}, MiB}});
  std::vector<snapshot::GrowthSample>& growth = report.devices[0].memory.growth;
  growth.clear();
  for (Bytes step = 1; step < 10; ++step)
    growth.push_back({0.1 * static_cast<double>(step), {{5, step * MiB}, {6, MiB}}});
  const std::string main = drawn_after(page_of({save("r.json", report)}), R"js(
      document.styleSheets[0].insertRule("html main { width: 480px; } ");
      document.styleSheets[0].insertRule("main .columns { display: block; }");
      const right = (element) => element.getBoundingClientRect().right;
      const shows = (name) => name.scrollWidth <= name.clientWidth && right(name) <= right(name.parentNode) + 1;
      for (const part of [".site", ".bands"])
        say(part, texts(part + " .function"), all(part + " .function").every(shows), one(part + " .scope").scrollWidth > one(part + " .scope").clientWidth);
      say("apart:", all(".bands p:has(.where)").every((row) =>
          right(row.querySelector(".where")) <= row.querySelector(".rise").getBoundingClientRect().left));)js");
  EXPECT_THAT(main,
              AllOf(HasSubstr("\n.site allocate|grow|prefill true true\n"),
                    HasSubstr("\n.bands allocate|grow|prefill true true\n"), HasSubstr("\napart: true\n")));
}

TEST_F(Browser, RoundsSizesAsTheTextDoesAndHasOneTabStopInTheIcicle) {
  // Each of these is halfway between two roundings.
  std::vector<std::pair<std::vector<FunctionAndLine>, Bytes>> sites;
  std::vector<std::string> sizes;
  for (const Bytes bytes : {2001 * MiB / 2, 203 * MiB / 2, 201 * MiB / 2, 51 * MiB / 4, 49 * MiB / 4,
                            11 * MiB / 8, 9 * MiB / 8}) {
    sites.push_back({{{fmt::format("line{}", sites.size()), sites.size() + 1}, {"main", 99}}, bytes});
    sizes.push_back(brief_size(bytes));
  }
  const std::string main = drawn_after(page_of({save("r.json", with_sites(sites))}), R"js(
      say(texts(".site summary > .number:not(.muted)"));
      const stops = () => all(".box").filter((box) => box.tabIndex === 0).map((box) => box.firstChild.textContent);
      say("at first:", stops());
      one(".box").focus();
      const visited = ["Down", "Down", "Right", "Right", "Left", "Up"].map((key) => {
        press("Arrow" + key);
        return document.activeElement.firstChild.textContent;
      });
      say("keys:", visited, stops());)js");
  EXPECT_THAT(main,
              AllOf(HasSubstr(fmt::format("\n{}\n", fmt::join(sizes, "|"))), HasSubstr("\nat first: all\n"),
                    HasSubstr("\nkeys: main,line0,line1,line2,line1,main main\n")));
}

TEST_F(Browser, KeepsNamesAsText) {
  const std::string name = "</script><img src=x><!--<script>\"'&amp;%DATA%\u202e\n";
  const std::string page =
      page_of({save("1", quiet_rank(1, MiB)), save("<u>\xff.json", report_named(name))}, true);
  // With the policy off, so that the escaping is what is tested.
  const std::string main = drawn_after(page, R"js(
      all("details:not([open])").forEach(open);
      say("foreign elements:", all("img, u, main script").length);)js");
  EXPECT_THAT(main, HasSubstr("foreign elements: 0\n"));
  EXPECT_THAT(
      main,
      HasSubstr(
          R"(<h1>&lt;/script&gt;&lt;img src=x&gt;&lt;!--&lt;script&gt;"'&amp;amp;%DATA%\u{202e}\u{a}</h1>)"));
  EXPECT_THAT(main, AllOf(HasSubstr("0xffff800000000000"), Not(HasSubstr("\u202e"))));
}

TEST_F(Browser, RunsNoScriptButItsOwnAndDrawsAnEmptyReport) {
  const std::string main = chromium().drawn(Chromium::with_script(
      page_of({save("r.json", snapshot::Report{})}), R"(document.querySelector("main").append("intruder"))"));
  EXPECT_THAT(chromium().console(), HasSubstr("Content Security Policy"));
  EXPECT_THAT(main, AllOf(HasSubstr("Host memory"), Not(testing::ContainsRegex("intruder|NaN|undefined"))));
}

TEST_F(Browser, ShowsTheWorstRankAndOpensAnyOther) {
  std::vector<std::string> files;
  for (int rank = 0; rank < 20; ++rank) {
    snapshot::Report report = quiet_rank(rank, rank == 13 ? GiB : MiB);
    report.findings = {sample_report().findings[0]};
    report.stacks[1][0].function = fmt::format("scratch{}", rank);
    files.push_back(save(std::to_string(rank), report));
  }
  const std::string main = drawn_after(page_of(files), R"js(
      const state = () => say(one(".masthead p").textContent.slice(0, 7), all(".site b")[1].textContent,
                              texts('td [aria-pressed="true"]'), all("tbody tr").length, all(".unlisted").length);
      state();
      one(".scrolls .more").click();
      say("focus:", document.activeElement.textContent);
      tab("rank 19");
      state();)js");
  EXPECT_THAT(main, AllOf(HasSubstr("20 reports, worst first"), HasSubstr("rank 13 scratch13 rank 13 6 0\n"),
                          HasSubstr("focus: rank 5\n"), HasSubstr("rank 19 scratch19 rank 19 20 1\n")));
  EXPECT_EQ(occurrences(main, "20 times in ranks 0-19"), 1U);
}

TEST_F(Browser, ShowsADiffAndBothMomentsOfFormat1) {
  const std::string main = drawn_after(
      page_of({ZEMEM_REPORT_FIXTURES "/format-1.json", save("new", with_sites({{{{"fresh", 8}}, 7 * MiB}}))},
              true),
      R"js(
      say(texts(".columns > :first-child .change > summary > :is(.grown, .declined)"), one(".change b").textContent);
      tab("old");
      const lines = () => say(texts(".lines b"), texts(".lines summary > .number:not(.muted)"));
      lines();
      tab("live");
      lines();)js");
  EXPECT_THAT(main, AllOf(HasSubstr("\n+7 MiB|-218 KiB|-36 MiB fresh\n"),
                          HasSubstr("\ngrow_kv_cache|load_weights|attention_scratch|save_logits|embed_tokens "
                                    "560 MiB|336 MiB|64 MiB|30 MiB|409 KiB\n"),
                          HasSubstr("\nsave_logits|embed_tokens 36 MiB|218 KiB\n"), HasSubstr("Host memory"),
                          HasSubstr("A map of")));
}

TEST_F(Browser, BuildsLittleForAMillionBlocks) {
  const std::string page = page_of({save("r.json", largest_report())});
  EXPECT_LT(page.size(), 8 * MiB);
  const std::string main = chromium().drawn(page);
  EXPECT_THAT(main, AllOf(HasSubstr("A map of 8,192 slabs"), HasSubstr("1,000,000 blocks")));
  EXPECT_LT(occurrences(main, "</"), 1000U);
}

}  // namespace
}  // namespace zemem::report_tests
