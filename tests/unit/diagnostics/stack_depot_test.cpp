#include "diagnostics/stack_depot.hpp"

#include <gtest/gtest.h>

#include <algorithm>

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

}  // namespace
}  // namespace zemem
