// zemem-compile ENGINE OPTIONS: has an OpenCL engine compile and link the SPIR-V modules on standard input.
// It prints the engine's messages and, if it succeeded, the engine's binary. See compiler.hpp.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <sstream>

#include "simulator/kernels/opencl.hpp"
#include "simulator/kernels/records.hpp"

namespace zemem::sim {
namespace {

void check_build(const OpenCl& opencl, cl_program program, cl_int result, const char* call) {
  if (result != CL_SUCCESS && program != nullptr) std::cout << opencl.build_log(program) << '\n';
  check(result, call);
}

cl_program build(const OpenCl& opencl, const std::vector<std::string_view>& inputs, const char* options) {
  const cl_icd_dispatch& api = *opencl.api;
  std::vector<cl_program> programs;
  cl_int result = CL_SUCCESS;
  for (const std::string_view input : inputs) {
    cl_program program = api.clCreateProgramWithIL(opencl.context, input.data(), input.size(), &result);
    check(result, "clCreateProgramWithIL");
    if (inputs.size() == 1) {
      result = api.clBuildProgram(program, 1, &opencl.device, options, nullptr, nullptr);
      check_build(opencl, program, result, "clBuildProgram");
      return program;
    }
    result = api.clCompileProgram(program, 1, &opencl.device, options, 0, nullptr, nullptr, nullptr, nullptr);
    check_build(opencl, program, result, "clCompileProgram");
    programs.push_back(program);
  }
  cl_program linked =
      api.clLinkProgram(opencl.context, 1, &opencl.device, "", static_cast<cl_uint>(programs.size()),
                        programs.data(), nullptr, nullptr, &result);
  check_build(opencl, linked, result, "clLinkProgram");
  return linked;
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

void compile(const char* engine, const char* options) {
  std::ostringstream input;
  input << std::cin.rdbuf();
  const auto inputs = split_records(input.view());
  if (!inputs) throw std::runtime_error("the input is cut short");
  // A malformed module can also send an engine into an endless loop. No real one comes near this limit.
  const rlim_t seconds = 20 + input.view().size() / 1024;
  const rlimit processor_time{seconds, seconds + 1};
  setrlimit(RLIMIT_CPU, &processor_time);
  const OpenCl opencl(engine);
  // Intel's engine calls exit on some malformed modules, and its exit handler then waits for that same build.
  std::atexit([] {
    std::fflush(nullptr);
    _exit(1);
  });
  cl_program program = build(opencl, *inputs, options);
  std::string output = opencl.build_log(program).append(binary_follows);
  const std::string binary = binary_of(opencl, program);
  // If loading crashes, it should be this process.
  opencl.load(binary, options);
  append_record(output, binary);
  std::cout << output;
}

}  // namespace
}  // namespace zemem::sim

int main(int count, char** arguments) {
  if (count != 3) {
    std::cerr << "zemem-compile is a part of zemem's simulator, which starts it\n";
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  std::ios::sync_with_stdio(false);
  int status = 0;
  try {
    zemem::sim::compile(arguments[1], arguments[2]);
  } catch (const std::exception& error) {
    std::cout << error.what() << '\n';
    status = 1;
  }
  std::cout.flush();
  _exit(status);  // an engine takes time to shut down, and nothing here needs that
}
