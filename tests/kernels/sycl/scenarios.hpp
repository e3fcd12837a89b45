// The frame of a SYCL test program. A translation unit takes long to compile, so one program holds many
// scenarios, and its arguments choose which of them run, in that order.
//
//   SCENARIO(sum) {
//     sycl::queue queue;
//     ...
//     answer(total);  // prints "sum: 4950"
//   }
//
// The programs know nothing of zemem. Only one file of a program includes this, as it defines main.
#pragma once

#include <cstdio>
#include <map>
#include <sstream>
#include <string>
#include <sycl/sycl.hpp>

inline std::map<std::string, void (*)()> scenarios;
inline const char* current_scenario = "";

#define SCENARIO(name)                                                                  \
  void name();                                                                          \
  [[maybe_unused]] const bool name##_is_listed = scenarios.emplace(#name, name).second; \
  void name()

template <typename... Values>
void answer(const Values&... values) {
  std::ostringstream line;
  line.precision(15);
  ((line << ' ' << values), ...);
  std::printf("%s:%s\n", current_scenario, line.str().c_str());
  std::fflush(stdout);
}

int main(int count, char** arguments) {  // NOLINT(misc-definitions-in-headers)
  try {
    for (int index = 1; index < count; ++index) {
      current_scenario = arguments[index];
      const auto scenario = scenarios.find(current_scenario);
      if (scenario == scenarios.end()) throw std::runtime_error("there is no such scenario");
      scenario->second();
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", current_scenario, error.what());
    return 1;
  }
}
