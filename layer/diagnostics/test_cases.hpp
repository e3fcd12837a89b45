// Decides which test of a test runner caused each error, and keeps the errors until the runner takes them.
// Without a runner that names its tests, every function does nothing.
#pragma once

#include <memory>
#include <unordered_map>

#include "diagnostics/findings.hpp"

namespace zemem {

class TestCases {
 public:
  // A test with this many different errors has failed clearly enough.
  static constexpr std::size_t most_errors_of_a_test = 10;

  struct Error {
    std::string test;  // empty if no test caused it
    std::string text;
  };

  // Whether commands that the previous test has submitted may still run.
  enum class Work : std::uint8_t { ended, unfinished };
  // Ends the previous test. An empty name stands for the time outside any test.
  void begin(std::string name, Work earlier);
  // Changes with each call of begin().
  std::uint64_t current_number() const { return number_.load(std::memory_order_relaxed); }

  // Gives the stack under which to record a command that is submitted from `stack`. Does not throw.
  StackId note_submission(StackId stack, StackDepot& depot);
  // The name of the test that an error is charged to. Nothing if that test has the error already.
  std::optional<std::string> charge(const Origin& origin);
  // The name of the earlier test whose unfinished command the finding is about. Empty if there is none.
  std::string earlier_test_of(const Origin& origin);

  void add_error(Error error);
  std::vector<Error> take_errors();

 private:
  struct Test {
    std::string name;
    std::set<Origin> errors;
  };

  bool is_on() const { return current_number() != 0; }
  Test* find_earlier(const Origin& origin);

  std::atomic<std::uint64_t> number_{0};
  Lock lock_{LockRank::symbols};
  std::shared_ptr<Test> current_;
  Test nobody_;
  // From each stack at which the current test has submitted a command, to the stack that was recorded.
  std::unordered_map<StackId, StackId> submissions_;
  // The recorded stacks of earlier tests whose commands may still run.
  std::unordered_map<StackId, std::shared_ptr<Test>> unfinished_;
  std::vector<Error> errors_;
};

// It is no part of the Runtime, because a test can begin before Level Zero starts. It is never destroyed.
TestCases& test_cases();

}  // namespace zemem
