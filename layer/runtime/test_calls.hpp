// What the pytest plugin calls besides the functions of zemem.h. These are private: the plugin and the layer
// come from one build. They also work before Level Zero has started, when `layer` is null.
#pragma once

#include "runtime/runtime.hpp"

namespace zemem {

// "zememTestBegin": ends the previous test. An empty name stands for the time outside any test.
using BeginTest = ze_result_t(const char* name);
ze_result_t begin_test(Runtime* layer, const char* name);

// "zememTestAwaitWork": gives the commands that the test has submitted this long to end.
using AwaitTestsWork = ze_result_t(std::uint64_t milliseconds);
ze_result_t await_tests_work(Runtime* layer, std::uint64_t milliseconds);

// "zememTestTakeErrors": visits each error since the previous call, with the name of its test.
using ErrorVisitor = void(const char* test, const char* text);
using TakeTestErrors = ze_result_t(ErrorVisitor* visit);
ze_result_t take_test_errors(Runtime* layer, ErrorVisitor* visit);

// "zememParseSize": reads a size as the flags do. Tells `complain` why it refuses one.
using Complaint = void(const char* cause);
using ReadSize = ze_result_t(const char* text, std::uint64_t* size, Complaint* complain);
ze_result_t read_size(Runtime* layer, const char* text, std::uint64_t* size, Complaint* complain);

}  // namespace zemem
