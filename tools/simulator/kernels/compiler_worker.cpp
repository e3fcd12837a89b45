#include "simulator/kernels/compiler_worker.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "simulator/kernels/known_answers.hpp"
#include "simulator/kernels/opencl.hpp"
#include "simulator/kernels/opencl_clang.hpp"

namespace zemem::sim {
namespace {

cl_program build(const OpenCl& opencl, std::string_view module, const char* options) {
  cl_int result = CL_SUCCESS;
  cl_program program =
      opencl.api->clCreateProgramWithIL(opencl.context, module.data(), module.size(), &result);
  check(result, "clCreateProgramWithIL");
  result = opencl.api->clBuildProgram(program, 1, &opencl.device, options, nullptr, nullptr);
  if (result != CL_SUCCESS) std::puts(opencl.build_log(program).c_str());
  check(result, "clBuildProgram");
  return program;
}

std::string binary_of(const OpenCl& opencl, cl_program program) {
  std::size_t size = 0;
  check(opencl.api->clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr),
        "clGetProgramInfo");
  // Intel's engine keeps sizes in 32 bits. Only a huge global variable makes a binary this large.
  if (size >= std::size_t{1} << 30) throw OpenClError("its binary would take 1 GiB or more");
  std::string binary(size, '\0');
  char* start = binary.data();
  check(opencl.api->clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, &start, nullptr),
        "clGetProgramInfo");
  return binary;
}

// A malformed module can also send an engine into an endless loop. No real one comes near this limit.
void limit_time_for(const CompilerRequest& request) {
  const rlim_t seconds = 20 + std::clock() / CLOCKS_PER_SEC + request.module.size() / 1024;
  rlimit processor_time{};
  getrlimit(RLIMIT_CPU, &processor_time);
  processor_time.rlim_cur = std::min(seconds, processor_time.rlim_max);
  setrlimit(RLIMIT_CPU, &processor_time);
}

CompilerReply reply_to(const CompilerRequest& request, const OpenCl& opencl) {
  const bool is_check = request.task == CompilerTask::check_answers;
  cl_program built =
      build(opencl, is_check ? known_answers_module(opencl) : request.module, request.options.c_str());
  const std::string binary = binary_of(opencl, built);
  // If loading crashes, it should be this process.
  cl_program loaded = opencl.load(binary, request.options);
  CompilerReply reply{is_check ? wrong_answer(opencl, loaded) : binary, opencl.build_log(built)};
  opencl.api->clReleaseProgram(loaded);
  opencl.api->clReleaseProgram(built);
  return reply;
}

// An engine takes time to shut down, and nothing here needs that.
[[noreturn]] void exit_at_once() {
  std::fflush(nullptr);
  _exit(1);
}

}  // namespace

void serve_requests(const char* engine, const CompilerChannel& channel) {
  try {
    std::optional<OpenCl> opencl;
    while (const auto request = channel.receive_request()) {
      limit_time_for(*request);
      const bool is_translation = request->task == CompilerTask::translate;
      if (!opencl && !is_translation) {
        opencl.emplace(engine);
        // Intel's engine calls exit on some malformed modules, and its exit handler then waits for that same
        // build.
        std::atexit(exit_at_once);
      }
      const CompilerReply reply =
          is_translation ? run_opencl_clang(engine, *request) : reply_to(*request, *opencl);
      std::fflush(nullptr);
      channel.send(reply);
    }
  } catch (const std::exception& error) {
    std::puts(error.what());
  }
  exit_at_once();
}

}  // namespace zemem::sim
