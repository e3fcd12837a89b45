// Runs programs with real kernels on the simulator:
//
//   NEEDS(Engine::intel);
//   const Outcome run = run_sycl("features", {"usm", "buffers"}, {.flags = {"--check=full"}}, Adapter::v2);
//
// The SYCL programs are in sycl/, and the OpenCL C kernels for plain Level Zero tests in opencl/; see
// CMakeLists.txt. All tests share a cache of built kernels in the build tree.
#pragma once

#include "support/e2e.hpp"

namespace zemem::test {

enum class Engine : std::uint8_t { intel, pocl };
// SYCL's two adapters for Level Zero.
enum class Adapter : std::uint8_t { v1, v2 };

std::string name_of(Engine engine);
std::string name_of(Adapter adapter);
// Names the cases of a TEST_P over engines or adapters.
inline constexpr auto by_name = [](const auto& info) { return name_of(info.param); };

// The conda environment that the build was given for it, or nothing. Intel's also has the SYCL compiler.
std::string prefix_of(Engine engine);
#define NEEDS(engine) \
  if (prefix_of(engine).empty()) GTEST_SKIP() << "this build was given no " << name_of(engine) << " engine"

// The same options, with ZEMEM_SIM_ENGINE set. For in_child and run_under_zemem.
Options on(Engine engine, Options options = {});

// Sets only the variable that picks the adapter: the program finds Intel's engine as a user's would, unless
// the options come from on().
Outcome run_sycl(const std::string& program, const Words& scenarios, Options options = {},
                 Adapter adapter = Adapter::v1);

// A case of a TEST_P over a SYCL program that is built as NAME-O2 and NAME-O0.
struct SyclRun {
  std::string program;
  Engine engine;
  Adapter adapter;
};
std::string name_of(const SyclRun& run);
// Four cases, in which each pair of an optimisation level, an engine and an adapter occurs once.
std::vector<SyclRun> pairwise_runs(const std::string& name);

// "bugs.cpp:70)", as a frame ends.
std::string marked_line(const std::string& path, const std::string& name);

// The SPIR-V of opencl/NAME.cl.
std::string spirv_of(const std::string& name);

}  // namespace zemem::test
