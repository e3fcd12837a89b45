#include "diagnostics/test_cases.hpp"

#include <utility>

#include "support/best_effort.hpp"

namespace zemem {

void TestCases::begin(std::string name, Work earlier) {
  auto next = std::make_shared<Test>(Test{.name = std::move(name)});
  const LockGuard guard(lock_);
  if (earlier == Work::ended) {
    unfinished_.clear();
  } else {
    for (const auto& [stack, recorded] : submissions_) unfinished_.try_emplace(recorded, current_);
  }
  submissions_.clear();
  current_ = std::move(next);
  ++number_;
}

StackId TestCases::note_submission(StackId stack, StackDepot& depot) {
  if (!is_on() || stack == StackId::none) return stack;
  best_effort([&] {
    const LockGuard guard(lock_);
    const auto [known, is_new] = submissions_.try_emplace(stack, stack);
    // The cases of a parametrised test share their stacks, so only a new number tells their commands apart.
    if (is_new && unfinished_.contains(stack)) known->second = depot.duplicate(stack);
    stack = known->second;
  });
  return stack;
}

TestCases::Test* TestCases::find_earlier(const Origin& origin) {
  for (const StackId stack : {origin.at, origin.other}) {
    if (const auto found = unfinished_.find(stack); found != unfinished_.end()) return found->second.get();
  }
  return nullptr;
}

std::optional<std::string> TestCases::charge(const Origin& origin) {
  if (!is_on()) return std::nullopt;
  const LockGuard guard(lock_);
  // A write after a free shows only when the block leaves the quarantine, which any later test may cause.
  Test* test = origin.id == FindingId::write_after_free ? &nobody_ : find_earlier(origin);
  if (test == nullptr) test = current_.get();
  const bool is_new =
      test->errors.size() < most_errors_of_a_test && test->errors.insert(shared_by_repeats(origin)).second;
  return is_new ? std::optional(test->name) : std::nullopt;
}

std::string TestCases::earlier_test_of(const Origin& origin) {
  if (!is_on()) return {};
  const LockGuard guard(lock_);
  const Test* test = find_earlier(origin);
  return test != nullptr ? test->name : std::string();
}

void TestCases::add_error(Error error) {
  const LockGuard guard(lock_);
  errors_.push_back(std::move(error));
}

std::vector<TestCases::Error> TestCases::take_errors() {
  const LockGuard guard(lock_);
  return std::exchange(errors_, {});
}

TestCases& test_cases() {
  static auto* const cases = new TestCases;
  return *cases;
}

}  // namespace zemem
