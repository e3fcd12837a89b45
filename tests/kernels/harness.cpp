#include "kernels/harness.hpp"

#include <sstream>

namespace zemem::test {

std::string name_of(Engine engine) { return engine == Engine::intel ? "Intel" : "PoCL"; }
std::string name_of(Adapter adapter) { return adapter == Adapter::v1 ? "v1" : "v2"; }

std::string prefix_of(Engine engine) {
  return std::array{ZEMEM_SYCL_PREFIX, ZEMEM_POCL_PREFIX}.at(static_cast<std::size_t>(engine));
}

Options on(Engine engine, Options options) {
  options.env.emplace("ZEMEM_SIM_ENGINE", prefix_of(engine));
  // PoCL takes seconds for a module that it has not seen, so all tests share a cache in the build tree.
  options.env.emplace("POCL_CACHE_DIR", test_file("pocl-cache"));
  // The engines keep what they allocate.
  options.env.emplace("ASAN_OPTIONS", "detect_leaks=0");
  return options;
}

Outcome run_sycl(const std::string& program, const Words& scenarios, Options options, Adapter adapter) {
  options.env.emplace("SYCL_UR_USE_LEVEL_ZERO_V2", adapter == Adapter::v2 ? "1" : "0");
  Words argv{test_file("sycl/" + program)};
  argv.insert(argv.end(), scenarios.begin(), scenarios.end());
  return run_under_zemem(options, argv);
}

std::string name_of(const SyclRun& run) {
  return run.program.substr(run.program.find('O')) + name_of(run.engine) + name_of(run.adapter);
}

std::vector<SyclRun> pairwise_runs(const std::string& name) {
  return {{name + "-O2", Engine::intel, Adapter::v1},
          {name + "-O0", Engine::intel, Adapter::v2},
          {name + "-O2", Engine::pocl, Adapter::v2},
          {name + "-O0", Engine::pocl, Adapter::v1}};
}

std::string marked_line(const std::string& path, const std::string& name) {
  std::istringstream source(read_file(ZEMEM_KERNEL_SOURCES "/" + path));
  std::string line;
  for (int number = 1; std::getline(source, line); ++number) {
    if (line.ends_with("// BUG " + name))
      return path.substr(path.find('/') + 1) + ':' + std::to_string(number) + ')';
  }
  throw std::runtime_error("no line is marked for " + name);
}

std::string spirv_of(const std::string& name) {
  std::string spirv = read_file(test_file("opencl/" + name + ".spv"));
  if (spirv.empty()) throw std::runtime_error("the build has made no " + name + ".spv");
  return spirv;
}

}  // namespace zemem::test
