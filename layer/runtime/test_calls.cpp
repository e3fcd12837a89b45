#include "runtime/test_calls.hpp"

#include <thread>

namespace zemem {
namespace {

// The latest command that an earlier test has submitted, or that the current one has waited for in vain.
std::atomic<Ticket> given_up_on{0};

bool has_work_ended(WorkModel& work, Ticket up_to) { return work.poll({up_to, WorkMark::Scope::all}); }

}  // namespace

ze_result_t begin_test(Runtime* layer, const char* name) {
  if (layer != nullptr) given_up_on = layer->work.progress().latest();
  const bool has_ended = layer == nullptr || has_work_ended(layer->work, given_up_on);
  test_cases().begin(name, has_ended ? TestCases::Work::ended : TestCases::Work::unfinished);
  return ZE_RESULT_SUCCESS;
}

// The wait needs a limit, because a command may wait for an event that only a later test signals. The layer
// only polls, so the check of the order does not take this for a wait of the program's.
ze_result_t await_tests_work(Runtime* layer, std::uint64_t milliseconds) {
  // A command that is stuck must not cost every later test its time too.
  if (layer == nullptr || !has_work_ended(layer->work, given_up_on)) return ZE_RESULT_SUCCESS;
  const Ticket latest = layer->work.progress().latest();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
  while (!has_work_ended(layer->work, latest) && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  given_up_on = latest;
  return ZE_RESULT_SUCCESS;
}

ze_result_t take_test_errors(Runtime* /*layer*/, ErrorVisitor* visit) {
  for (const TestCases::Error& error : test_cases().take_errors())
    visit(error.test.c_str(), error.text.c_str());
  return ZE_RESULT_SUCCESS;
}

ze_result_t read_size(Runtime* /*layer*/, const char* text, std::uint64_t* size, Complaint* complain) {
  try {
    *size = parse_size(text);
    return ZE_RESULT_SUCCESS;
  } catch (const BadValue& error) {
    complain(error.what());
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
}

}  // namespace zemem
