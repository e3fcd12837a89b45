// The harness must be able to fail, or no test that uses it means anything.
#include <gtest/gtest-spi.h>

#include "support/e2e.hpp"

namespace zemem::test {
namespace {

// The failures that the parent would have had. The child passes here too, and must not catch its own.
std::string failures_from(const std::function<void()>& body) {
  testing::TestPartResultArray caught;
  std::optional<testing::ScopedFakeTestPartResultReporter> catcher(std::in_place, &caught);
  in_child({.layer = false}, [&] {
    catcher.reset();
    body();
  });
  catcher.reset();
  return caught.size() == 1 ? caught.GetTestPartResult(0).message() : "";
}

TEST(Harness, AFailedExpectationInTheChildFailsTheParent) {
  EXPECT_NE(failures_from([] { ADD_FAILURE() << "planted"; }).find("planted"), std::string::npos);
}

TEST(Harness, AFailedHelperInTheChildFailsTheParent) {
  EXPECT_NE(failures_from([] { Gpu().allocate(Kind::device, 5 * GiB); }).find("0x78000009"),
            std::string::npos);
}

TEST(Harness, ACrashInTheChildFailsTheParent) {
  EXPECT_NE(failures_from([] { std::abort(); }).find("status 134"), std::string::npos);
}

TEST(Harness, TheWatchdogEndsAHang) {
  EXPECT_TRUE(spawn({"sleep", "100"}, {}, std::chrono::seconds(0)).timed_out);
}

TEST(Harness, ALaterChildSeesWhatEarlierOnesGave) {
  const Outcome first = in_child({.layer = false}, [] { std::printf("%d", getpid()); });
  ASSERT_NE(first.out, "");
  const Outcome second =
      in_child({.layer = false}, [&] { MARKED("echo", std::printf("%s", first.out.c_str())); });
  EXPECT_EQ(second.out, first.out);
  EXPECT_TRUE(second.place("echo").starts_with("harness_test.cpp:"));
}

TEST(Harness, ReadsFindingsAndTheSummary) {
  const Outcome run{
      .err =
          "zemem: error[double-free]: twice\n  at f (a.cpp:1)\nother\n  not a part\n"
          "zemem: warning[leak]: once\n"
          "zemem: summary: 12 requests, 75% pooled, 1 driver allocation, peak requested 1 KiB\n"};
  EXPECT_EQ(run.ids(), (Words{"double-free", "leak"}));
  EXPECT_EQ(run.finding("double-free").text, "zemem: error[double-free]: twice\n  at f (a.cpp:1)");
  EXPECT_EQ(run.finding("leak").severity, "warning");
  const Summary summary = run.summary().value_or(Summary{});
  EXPECT_EQ(summary.requests, 12U);
  EXPECT_EQ(summary.percent_pooled, 75);
  EXPECT_EQ(summary.driver_allocations, 1U);
}

}  // namespace
}  // namespace zemem::test
