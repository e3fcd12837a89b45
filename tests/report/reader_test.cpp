// Good, bad and random files.
#include <sys/stat.h>

#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "cli/report/answer.hpp"
#include "cli/report/diff_text.hpp"
#include "cli/report/files.hpp"
#include "cli/report/folded.hpp"
#include "cli/report/page.hpp"
#include "cli/report/parse.hpp"
#include "cli/report/summary.hpp"
#include "cli/report/watch.hpp"
#include "report/support.hpp"

namespace zemem::report_tests {
namespace {

using namespace cli::reports;
using nlohmann::json;

std::string refusal_of(const std::string& text) {
  try {
    parse_report(text);
  } catch (const BadFile& problem) {
    return problem.what();
  }
  return "accepted";
}

std::string sample_with(const std::string& pointer, const json& value) {
  json document = json::parse(json_of(sample_report()));
  document[json::json_pointer(pointer)] = value;
  return document.dump();
}

class Reader : public InScratchFolder {
 protected:
  static std::string complaint_about(const std::string& file) {
    const Outcome outcome = run({{file}});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(file));
    return outcome.err;
  }
};

TEST_F(Reader, GivesBackWhatWasWritten) {
  const std::string text = json_of(sample_report());
  EXPECT_EQ(json_of(parse_report(text)), text);
}

// The layer wrote this file on the simulator. It is never regenerated: every later version must open it.
TEST_F(Reader, OpensFormat1) {
  const std::string fixture = ZEMEM_REPORT_FIXTURES "/format-1.json";
  const Outcome outcome = run({{fixture}, path("page.html")});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("1008 MiB       98%"), HasSubstr("failure[over-budget]"),
                                 HasSubstr("allocated at save_logits (serve.cpp:47)"),
                                 HasSubstr("560 MiB    57%       -  grow_kv_cache"),
                                 HasSubstr("36 MiB    99%       6  save_logits")));
  EXPECT_THAT(contents_of(path("page.html")), HasSubstr("grow_kv_cache"));
  EXPECT_THAT(run({{fixture}, {}, "7f435ce50064"}).out,
              AllOf(HasSubstr("100 bytes into a freed block"), HasSubstr("freed at evict"),
                    HasSubstr("allocated at load_weights")));
}

// The same holds for this one.
TEST_F(Reader, OpensFormat2) {
  const std::string fixture = ZEMEM_REPORT_FIXTURES "/format-2.json";
  const Outcome outcome = run({{fixture}, path("page.html")});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("failure[over-budget]"), HasSubstr("device 0 at its failure"),
                    testing::ContainsRegex("336 MiB +[0-9]+% +12  load_weights"),
                    testing::ContainsRegex(R"(~[0-9.]+ MiB +\+/-[0-9.]+ MiB +1% +~[0-9]+  embed_tokens)"),
                    HasSubstr("via feed_forward (serve.cpp:33)"), HasSubstr("Pools at the failure")));
  EXPECT_THAT(run({.files = {fixture}, .memory = "host"}).out,
              HasSubstr("28 MiB   100%       1  load_weights"));
  const snapshot::Report report = parse_report(contents_of(fixture));
  EXPECT_GT(report.devices.at(0).memory.growth.size(), 20U);
  EXPECT_EQ(report.recent_calls.back().function, "zeMemFree");
}

// And for this one, which has the keys that format 2 gained later: variances, objects and the pools of a
// peak.
TEST_F(Reader, OpensFormat2WithObjects) {
  const Outcome outcome = run({{ZEMEM_REPORT_FIXTURES "/format-2-objects.json"}, path("page.html")});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("Growth: device 0 from the end of start-up"), HasSubstr("+/-"),
                                 testing::ContainsRegex("command queues +open_stream"),
                                 HasSubstr("The latest failure, number")));
  EXPECT_THAT(run({.files = {ZEMEM_REPORT_FIXTURES "/format-2-objects.json"}, .moment = "peak"}).out,
              HasSubstr("Pools near the peak"));
}

TEST_F(Reader, KeepsTheFunctionAtTheEndOfAVeryLongName) {
  const std::string name = "Cache<" + std::string(2 * most_text_bytes, 'T') + ">::grow";
  EXPECT_EQ(parse_report(sample_with("/frames/0/function", name)).stacks[0][0].function, "Cache<...>::grow");
}

TEST_F(Reader, SaysWhatAFileIsInstead) {
  EXPECT_THAT(complaint_about(path("absent.json")), HasSubstr("does not exist"));
  EXPECT_THAT(complaint_about(path("")), HasSubstr("Is a directory"));
  EXPECT_THAT(complaint_about(save("empty", "")), HasSubstr("is empty"));
  EXPECT_THAT(complaint_about(save("log", "zemem: warning[leak]")), HasSubstr("it is not JSON"));
  EXPECT_THAT(complaint_about(save("timeline", R"([{"ph":"C"},)")), HasSubstr("like a timeline"));
  for (const char* other : {"{}", "7", R"({"format":"other","version":9})", R"({"format":1})"}) {
    EXPECT_THAT(complaint_about(save("other", other)), HasSubstr("not a zemem report: it is JSON without"));
  }
  EXPECT_THAT(complaint_about(save("two", "{}{}")), HasSubstr("invalid at byte 3"));
}

TEST_F(Reader, KnowsANewerVersionWhateverItsShape) {
  EXPECT_THAT(refusal_of(R"({"devices":7,"format":"zemem-report","version":3})"),
              HasSubstr("newer version: it has format 3"));
  EXPECT_THAT(refusal_of(sample_with("/version", 0x1'0000'0001)), HasSubstr("newer version"));
  EXPECT_THAT(refusal_of(sample_with("/version", 0)), HasSubstr("no version 0"));
}

TEST_F(Reader, KnowsAFileCutAtAnyByte) {
  const std::string text = json_of(report_named("é\n"));
  for (std::size_t length = 1; length < text.size(); ++length) {
    ASSERT_THAT(refusal_of(text.substr(0, length)), HasSubstr("is cut short")) << length;
  }
  EXPECT_THAT(refusal_of(text.substr(0, 500) + std::string(4096, '\0')), HasSubstr("ends after 500 bytes"));
}

TEST_F(Reader, NamesThePlaceOfDamage) {
  const std::vector<std::pair<std::string, json>> damage{
      {"/blocks/0/size", -1},        {"/blocks/0/size", 1e300},
      {"/blocks/0/size", true},      {"/blocks/1/address", "0xzz"},
      {"/blocks/2/freed_at", 5},     {"/profiles/0/sites/0/stack", 0x1'0000'0000},
      {"/findings/0/device", 1},     {"/findings/1/seconds", -0.5},
      {"/process/command", nullptr}, {"/pools/0/slabs/0/runs/0/2", 3},
      {"/devices", json::object()},  {"/profiles/0/sites/0/variance", -1},
      {"/objects/0/sites/0/0", 9},   {"/settings/budget", 1}};
  for (const auto& [pointer, value] : damage) {
    EXPECT_THAT(refusal_of(sample_with(pointer, value)), HasSubstr("is damaged: " + pointer + ' '));
  }
  EXPECT_EQ(refusal_of(sample_with("/devices/0/memory/history/1", {1.5, 2})),
            "is damaged: /devices/0/memory/history/1/2 is missing");
  EXPECT_EQ(refusal_of(sample_with("/host/usage", {{"requested", 0}})),
            "is damaged: /host/usage/held is missing");
  EXPECT_EQ(refusal_of(sample_with("/blocks/2/freed_at", 5)),
            "is damaged: /blocks/2/freed_at names stack 5, but the report has 5 stacks");
  EXPECT_THAT(refusal_of(sample_with("/stacks/1/0", 99)), HasSubstr("/stacks/1 names frame 99"));
  EXPECT_THAT(refusal_of(R"({"later":1e999})"), HasSubstr("is damaged"));
}

TEST_F(Reader, IgnoresWhatItDoesNotKnow) {
  for (const char* pointer : {"/later", "/blocks/0/later", "/devices/0/memory/history/0/3"}) {
    const std::string text = sample_with(pointer, {{"size", {-1, nullptr}}, {"version", 9}});
    EXPECT_EQ(json_of(parse_report(text)), json_of(sample_report()));
  }
}

TEST_F(Reader, RefusesWhatIsPastItsLimits) {
  const auto nested = [](std::size_t depth) {
    return R"({"later":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + ',' +
           json_of(sample_report()).substr(1);
  };
  EXPECT_EQ(refusal_of(nested(most_depth)), "accepted");
  EXPECT_THAT(refusal_of(nested(most_depth + 1)), HasSubstr("too deep"));

  std::string zeroes = "0,";
  while (zeroes.size() < 2 * most_values) zeroes += zeroes;
  EXPECT_THAT(refusal_of(R"({"later":[)" + zeroes + "0]}"), HasSubstr("over 8000000 values"));

  json repetitive = json::parse(sample_with("/frames/0/function", std::string(4096, 'f')));
  repetitive["stacks"][0] = std::vector<int>(most_stack_bytes / 4096);
  EXPECT_THAT(refusal_of(repetitive.dump()), HasSubstr("its stacks take over 512 MiB"));

  std::filesystem::resize_file(save("large", "{"), most_file_bytes + 1);
  EXPECT_THAT(complaint_about(path("large")), HasSubstr("at most 64 MiB"));
}

TEST_F(Reader, ShortensLongTextBetweenCharacters) {
  std::string name;
  while (name.size() < 2 * most_text_bytes) name += "é";
  const std::string read = parse_report(sample_with("/process/command", name)).process.command;
  EXPECT_LE(read.size(), most_text_bytes);
  EXPECT_THAT(read, testing::EndsWith("é..."));
}

TEST_F(Reader, KeepsEverySlotAndDoesNotCountBracketsInText) {
  const std::string slots(2 * most_text_bytes, 'L');
  const snapshot::Report report = parse_report(sample_with("/pools/0/slabs/0/runs/0/2", slots));
  EXPECT_THAT(report.pools[0].slabs[0].runs,
              testing::Optional(testing::ElementsAre(testing::Field(&snapshot::Run::slots, slots))));
  EXPECT_EQ(refusal_of(sample_with("/process/command", "\\\"" + std::string(2 * most_depth, '['))),
            "accepted");
}

TEST_F(Reader, DrawsAPageFromAPipe) {
  ASSERT_EQ(mkfifo(path("pipe").c_str(), S_IRUSR | S_IWUSR), 0);
  const std::jthread writer([this] { save("pipe", sample_report()); });
  EXPECT_EQ(run({{path("pipe")}, path("page.html")}).status, 0);
  EXPECT_THAT(contents_of(path("page.html")), HasSubstr("LLFL"));
}

// Anything but BadFile fails the test, and so does what the sanitizers see.
bool survives_every_use(const std::string& text) {
  snapshot::Report report;
  try {
    report = parse_report(text);
  } catch (const BadFile&) {
    return false;
  }
  Merge merge;
  merge.add("one", report);
  merge.add("other", quiet_rank(1, MiB));
  EXPECT_THAT(summary_text(merge, report), HasSubstr("Memory"));
  for (const Address address : {Address{0}, slab_address + 1024, ~Address{0}})
    EXPECT_NE(answer_from(report, address).text, "");
  static const snapshot::Report sample = sample_report();
  const std::vector<Comparison> comparisons = compare(sample, report, ProfileChoice{});
  EXPECT_NE(comparison_text(comparisons[0]), "");
  EXPECT_THAT(watch_text(report, sample, report, {}, 9), HasSubstr("Memory"));
  for (const snapshot::Profile& profile : report.profiles)
    EXPECT_EQ(folded_text(report, profile).empty(), profile.sites.empty() && profile.omitted_sites == 0);
  Page page;
  page.set_report(0, report, text.size() % 2 == 0 ? 1 : 1000);
  page.set_comparisons(comparisons);
  EXPECT_THAT(page.text(merge), testing::EndsWith("</html>\n"));
  return true;
}

TEST_F(Reader, SurvivesRandomValues) {
  const json sample = json::parse(json_of(sample_report()));
  const json leaves = sample.flatten();
  const json odd =
      json::parse(R"([0, 1, 4, -1, 4294967295, 9223372036854775807, 18446744073709551615, 1e308, 1e-320,
      null, true, "", "0x0", "0xffffffffffffffff", "FLFL", "failure", [], {}, [[]]])");
  std::mt19937 random(7);
  int accepted = 0;
  for (int round = 0; round < 750; ++round) {
    json document = sample;
    for (int change = 0; change < 2; ++change) {
      json::json_pointer place(std::next(leaves.begin(), static_cast<int>(random() % leaves.size())).key());
      if (random() % 4 == 0) place.pop_back();
      json value = odd[random() % odd.size()];
      // Mostly of the right type, so that the code behind the reader is reached.
      for (int tries = 0; tries < 30 && value.type() != sample[place].type(); ++tries)
        value = odd[random() % odd.size()];
      if (document.contains(place)) document[place] = value;
    }
    SCOPED_TRACE(round);
    accepted += survives_every_use(document.dump()) ? 1 : 0;
  }
  EXPECT_GT(accepted, 150);
  EXPECT_LT(accepted, 700);
}

TEST_F(Reader, SurvivesRandomBytes) {
  const std::string sample = json_of(sample_report());
  std::mt19937 random(11);
  int accepted = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string text = sample;
    const std::string piece = random() % 2 == 0 ? std::string(1, static_cast<char>(random()))
                                                : sample.substr(random() % sample.size(), random() % 60);
    text.replace(random() % text.size(), random() % 3, piece);
    SCOPED_TRACE(round);
    accepted += survives_every_use(text) ? 1 : 0;
  }
  EXPECT_GT(accepted, 50);
  EXPECT_LT(accepted, 1000);
}

}  // namespace
}  // namespace zemem::report_tests
