#include "diagnostics/stack_depot.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "support/run_tally.hpp"

namespace zemem {
namespace {

// Each letter is a frame.
StackId store_letters(StackDepot& depot, std::string_view letters) {
  std::vector<SourceLocation> frames;
  for (const char letter : letters) frames.push_back({std::string(1, letter)});
  return depot.store_named(frames);
}

std::string letters_of(StackDepot& depot, StackId stack) {
  std::string letters;
  for (const Location* location : depot.locations(stack))
    letters += std::get<SourceLocation>(*location).function;
  return letters;
}

TEST(StackDepot, LeavesOutRepeatsBeyondItsFirstLimitAndSaysOnceThatItIsFull) {
  const Settings settings = default_settings();
  Log log(settings);
  StackDepot depot(settings, log, {.whole = 1, .all = 3});
  const auto stored = [&](std::string_view letters) {
    return letters_of(depot, store_letters(depot, letters));
  };
  testing::internal::CaptureStderr();
  EXPECT_EQ(stored("abbc"), "abbc");
  EXPECT_EQ(stored("abcbcd"), "abcd");
  EXPECT_EQ(stored("xy"), "xy");
  EXPECT_EQ(stored("abbbccbd"), "abcd");
  EXPECT_EQ(stored("abbc"), "abbc");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");

  testing::internal::CaptureStderr();
  EXPECT_EQ(stored("p"), "");
  EXPECT_EQ(stored("q"), "");
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_NE(said.find("3 different stacks"), std::string::npos) << said;
  EXPECT_EQ(std::ranges::count(said, '\n'), 1);
}

TEST(StackDepot, TellsTheVerdictThatItIsFull) {
  const Settings settings = default_settings();
  Log log(settings);
  StackDepot depot(settings, log, {.whole = 1, .all = 1});
  std::string path = testing::TempDir() + "run-log-XXXXXX";
  close(mkstemp(path.data()));
  setenv(run_logs_variable, path.c_str(), 1);
  testing::internal::CaptureStderr();
  for (const char* letters : {"a", "b", "c"}) store_letters(depot, letters);
  testing::internal::GetCapturedStderr();
  unsetenv(run_logs_variable);
  std::string lines;
  std::getline(std::ifstream(path), lines, '\0');
  unlink(path.c_str());
  EXPECT_EQ(lines, "\nremark A process had too many different stacks, so its later findings have none.\n");
}

}  // namespace
}  // namespace zemem
