// What people type: sizes, settings, paths and suppressions.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "diagnostics/suppressions.hpp"
#include "settings/environment.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

std::string complaint_about(std::string_view size) {
  try {
    parse_size(size);
  } catch (const BadValue& bad) {
    return bad.what();
  }
  return "accepted";
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string random_text(std::mt19937& random, const std::vector<std::string>& pieces) {
  std::string text;
  for (unsigned count = random() % 8; count != 0; --count) {
    text +=
        random() % 10 == 0 ? std::string(1, static_cast<char>(random())) : pieces[random() % pieces.size()];
  }
  return text;
}

const Setting& setting_named(std::string_view flag) {
  return *std::ranges::find(setting_table(), flag, &Setting::flag);
}

TEST(Sizes, AreReadAsPeopleTypeThem) {
  const std::vector<std::pair<const char*, Bytes>> cases{{"4096", 4096},
                                                         {"64k", 65536},
                                                         {"64 KiB", 65536},
                                                         {" 64\tKIB\r\n", 65536},
                                                         {"64Ki", 65536},
                                                         {"64kB", 64000},
                                                         {"1.5GB", 1'500'000'000},
                                                         {"1.5G", 1'610'612'736},
                                                         {".5M", 524288},
                                                         {"0x1000", 4096},
                                                         {"0X1b", 27},
                                                         {"12 bytes", 12},
                                                         {"+7", 7},
                                                         {"010", 10},
                                                         {"2.0", 2},
                                                         {"1.7GiB", 1'825'361'100},
                                                         {"18446744073709551615", ~Bytes{0}}};
  for (const auto& [text, size] : cases) EXPECT_EQ(parse_size(text), size) << text;
}

TEST(Sizes, BadOnesNameTheirFault) {
  const std::vector<std::pair<const char*, const char*>> cases{{"", "not a size"},
                                                               {"lots", "not a size"},
                                                               {"-1", "negative"},
                                                               {"1,5G", "ambiguous"},
                                                               {"4 gigs", "'gigs' is not a unit"},
                                                               {"1.5", "needs a unit"},
                                                               {"1.2.3k", "not a size"},
                                                               {"0x", "not a size"},
                                                               {"18446744073709551616", "64 bits"},
                                                               {"16384P", "64 bits"}};
  for (const auto& [text, fault] : cases) EXPECT_PRED2(contains, complaint_about(text), fault) << text;
}

TEST(Sizes, AreWrittenBriefly) {
  EXPECT_EQ(brief_size(1), "1 byte");
  EXPECT_EQ(brief_size(1000 * KiB), "1000 KiB");
  EXPECT_EQ(brief_size(MiB - 1), "1 MiB");
  EXPECT_EQ(brief_size(13743894528), "12.8 GiB");
  EXPECT_EQ(brief_size(~Bytes{0}), "16 EiB");
  EXPECT_EQ(exact_size(4 * GiB - 8192), "4294959104 bytes (just under 4 GiB)");
  EXPECT_EQ(exact_size(4 * GiB), "4294967296 bytes (4 GiB)");
}

TEST(Text, StaysOnOneLineWithoutControlCharacters) {
  EXPECT_EQ(printable("a\nb\x1b[2J"), "a\\nb\\x1b[2J");
  EXPECT_EQ(printable("größe"), "größe");
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    const std::string shown =
        printable(random_text(random, {"\xff", "\xc3", "\xe2\x82", "\xf0", "\n", "x", "\xc2\x9b"}));
    ASSERT_TRUE(std::ranges::none_of(shown, [](char letter) { return letter >= 0 && letter < ' '; }))
        << shown;
    ASSERT_FALSE(contains(shown, "\xff") || contains(shown, "\xc2\x9b")) << shown;
  }
}

TEST(Settings, HaveTheDocumentedDefaults) {
  const Settings settings = default_settings();
  EXPECT_EQ(settings.text.size(), setting_table().size());
  EXPECT_EQ(settings.pool, PoolMode::automatic);
  EXPECT_EQ(settings.pool_threshold, 64 * KiB);
  EXPECT_EQ(settings.check, CheckMode::basic);
  EXPECT_EQ(settings.log_level, LogLevel::warn);
  EXPECT_FALSE(settings.relaxed || settings.budget || settings.error_exitcode || !settings.log_file.empty());
}

TEST(Settings, IgnoreCaseAndSpaces) {
  Settings settings = default_settings();
  EXPECT_FALSE(setting_named("check").apply(" FULL\r", "", settings));
  EXPECT_FALSE(setting_named("relaxed").apply("Yes", "", settings));
  EXPECT_FALSE(setting_named("budget").apply("12.5 %", "", settings));
  EXPECT_EQ(settings.check, CheckMode::full);
  EXPECT_TRUE(settings.relaxed);
  EXPECT_EQ(settings.budget.value_or(MemoryShare{}).of(800), 100U);
}

TEST(Settings, ABadValueIsNamedAndChangesNothing) {
  Settings settings = default_settings();
  EXPECT_EQ(setting_named("pool-threshold").apply("3MiB", "--pool-threshold", settings),
            "bad value '3MiB' for --pool-threshold: it is too large. Accepted: a size up to 2MiB, such as "
            "4096, 64k or 1 MiB.");
  EXPECT_EQ(settings.pool_threshold, 64 * KiB);
  for (const char* share : {"0%", "101%", "nan%", "%", "1e1%"})
    EXPECT_TRUE(setting_named("budget").apply(share, "", settings)) << share;
}

TEST(Settings, FuzzedValuesAreTakenOrRefusedInOneLine) {
  std::mt19937 random(2);
  int taken = 0;
  for (int round = 0; round < 30000; ++round) {
    Settings settings;
    const std::string value =
        random_text(random, {"1", "0", "99999999999", ".", "%", "k", "iB", " ", "0x", "on", "full", "-"});
    const auto complaint = setting_table()[round % setting_table().size()].apply(value, "it", settings);
    taken += static_cast<int>(!complaint);
    ASSERT_FALSE(contains(complaint.value_or(""), "\n"));
    ASSERT_LE(settings.pool_threshold, largest_pool_threshold);
  }
  EXPECT_GT(taken, 1000);
}

TEST(Settings, ANearNameIsPointedToTheRightOne) {
  for (const char* name : {"ZEMEM_RELAXD", "ZEMEM_RELAX", "ZEMEM_RELAXED_LIMITS", "ZEMEM_ENABLE_RELAXED",
                           "zemem_relaxed", "ZE_MEM_RELAXED"}) {
    EXPECT_PRED2(contains, misspelling(name).value_or(""), "Did you mean ZEMEM_RELAXED?") << name;
  }
  EXPECT_PRED2(contains, misspelling("ZEMEM_THRESHOLD").value_or(""), "ZEMEM_POOL_THRESHOLD");
  for (const char* name : {"ZEMEM_RELAXED", "ZEMEM_SIM_TOTAL", "ZEMEM_SLOT_CLAIMED", "ZEMEM_ROOT",
                           "ZEMEM_HOME", "ZEMEM_DIR", "ZEMEM", "PATH"}) {
    EXPECT_EQ(misspelling(name), std::nullopt) << name;
  }
}

TEST(Paths, ExpandTheirPlaceholders) {
  setenv("PMI_RANK", "12", 1);
  EXPECT_EQ(expand_path("m.%r.%p.%h.%%p.%x%"),
            "m.12." + std::to_string(getpid()) + "." + host_name() + ".%p.%x%");
  unsetenv("PMI_RANK");
}

const snapshot::Stack example_stack{
    {"ns::Cache<int>::operator[]", "/src/cache.cpp", 88, "/lib/libmodel.so.2"}};

TEST(Suppressions, MatchFunctionsFilesAndLibraries) {
  for (const char* rule : {"leak:operator[]", "leak:Cache<*>::op", "leak:cache.cpp:88", "leak:libmodel.so",
                           "*:Cache", "leak:*", "\xEF\xBB\xBF# known\r\n\r\n  LEAK : Cache  # why\r\n",
                           "overrun:x\rleak:\"Cache\"", "leak:ns::Cache<int>::operator[] (cache.cpp:88)",
                           "leak:  freed at ns::Cache<int>::operator[] (cache.cpp:88)",
                           "leak: via ns::Cache<int>::operator[] [3 frames of SYCL]"}) {
    Suppressions rules = Suppressions::parse(rule, "rules");
    EXPECT_TRUE(rules.complaints().empty()) << rule;
    EXPECT_TRUE(rules.silences(FindingId::leak, example_stack)) << rule;
  }
  snapshot::Stack deeper = example_stack;
  deeper.push_back({"ones", "/env/site-packages/dpnp/dpnp_iface.py", 7});
  deeper.push_back({"load", "/app/stats.py", 5});
  for (const char* rule : {"leak:operator[] < load", "leak:Cache<...>::operator[] < ones (dpnp_iface.py:7)",
                           "leak:  allocated at load (stats.py:5), via dpnp.ones [2 frames of dpnp]"}) {
    EXPECT_TRUE(Suppressions::parse(rule, "rules").silences(FindingId::leak, deeper)) << rule;
    EXPECT_FALSE(Suppressions::parse(rule, "rules").silences(FindingId::leak, example_stack)) << rule;
  }
  for (const char* rule :
       {"leak:other", "overrun:Cache", "leak:op*Cache", "leak:cache.cpp:89", "leak:operator[] (cache.cpp:8)",
        "leak:operator[] (cache.cpp:88) < main (app.cpp:3)"}) {
    EXPECT_FALSE(Suppressions::parse(rule, "rules").silences(FindingId::leak, example_stack)) << rule;
  }
}

TEST(Suppressions, OnlyAStarMatchesNoStack) {
  EXPECT_TRUE(Suppressions::parse("leak:*", "").silences(FindingId::leak, {}));
  EXPECT_FALSE(Suppressions::parse("leak:main", "").silences(FindingId::leak, {}));
}

TEST(Suppressions, ABadLineIsNamedAndTheOthersHold) {
  Suppressions rules = Suppressions::parse("\r\nleaks:x\r\nleak:Cache\r\nleak\r\nleak:\r\n", "rules");
  EXPECT_EQ(rules.complaints(),
            (std::vector<std::string>{"rules:2: 'leaks' is not a finding id. Did you mean leak?",
                                      "rules:4: 'leak' is not finding-id:pattern",
                                      "rules:5: the pattern is empty; * matches everything"}));
  EXPECT_TRUE(rules.silences(FindingId::leak, example_stack));
  EXPECT_PRED2(contains, Suppressions::load("/dev/zero").complaints().at(0), "larger than 1 MiB");
}

TEST(Suppressions, FuzzedTextNeverSilencesWithoutARule) {
  std::mt19937 random(3);
  int silenced = 0;
  for (int round = 0; round < 20000; ++round) {
    const std::string text =
        random_text(random, {"leak", ":", "*", "\n", "\r", "#", " ", "\"", "Cache", "leak:"});
    const bool is_silenced = Suppressions::parse(text, "").silences(FindingId::leak, example_stack);
    silenced += static_cast<int>(is_silenced);
    ASSERT_TRUE(!is_silenced || contains(text, ":")) << text;
  }
  EXPECT_GT(silenced, 100);
}

}  // namespace
}  // namespace zemem
