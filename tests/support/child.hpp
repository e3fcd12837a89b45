// Runs part of a test in a process of its own, under `zemem run`:
//
//   const Outcome run = in_child({.flags = {"--check=full"}, .model = "tgllp"}, [&] {
//     Gpu gpu;
//     void* block = MARKED("allocation", gpu.allocate(Kind::device, 64));
//     EXPECT_NE(block, nullptr);
//   });
//   EXPECT_EQ(run.ids(), Words{"leak"});
//   EXPECT_TRUE(run.finding("leak").has(run.place("allocation"))) << run;
//
// The child is this program, running the same test from its start. There, earlier calls of in_child and
// run_program give back what they gave the parent, so the test takes the same path and the body may
// capture anything. The code before a call runs twice, and what the body changes stays in the child.
#pragma once

#include <functional>

#include "support/process.hpp"

namespace zemem::test {

inline constexpr int any_status = -1;

struct Options {
  Words flags;                 // of zemem run
  std::string model = "host";  // of --simulate
  Environment env;
  bool layer = true;
  int drivers = 1;       // copies of the simulator
  Environment late_env;  // replaces what zemem run has set
  int status = 0;        // any other fails the test
};

// A failed EXPECT or an exception in the body fails the test, and so does a hang. After the body the child
// calls exit(0).
Outcome in_child(const Options& options, const std::function<void()>& body);
// A hang fails the test.
Outcome run_program(const Words& argv, const Environment& environment = {});
// `zemem run` with these options, for a program that is not this one.
Outcome run_under_zemem(const Options& options, const Words& argv);

// ZEMEM_TESTED_COMMAND, or else the build tree's bin/zemem.
std::string zemem_command();
// A file of that command's tree, such as "bin/levelZeroAlloc".
std::string installed(const std::string& path);
// A file beside this test program.
std::string test_file(const std::string& name);
// A path in a folder that lasts as long as the test, and is the same in its children.
std::string scratch(const std::string& name);

// SPIR-V from Intel's compiler, with one kernel of this name. It takes a pointer and a 64-bit index.
std::string spirv_with_kernel(const std::string& name);

void mark(const char* label, const char* file, int line);

// Gives the expression's value, and lets the parent ask Outcome::place(label) for this line.
#define MARKED(label, ...) (::zemem::test::mark(label, __FILE__, __LINE__), (__VA_ARGS__))

// The program's main.
int run_tests(int count, char** arguments);

}  // namespace zemem::test
