#include "simulator/kernels/opencl_clang.hpp"

#include <dlfcn.h>

#include <stdexcept>

namespace zemem::sim {
namespace {

// The library's result is a C++ object, whose virtual functions are in this order. See its opencl_clang.h.
struct ClangResult {
  struct Functions {
    std::size_t (*size)(const ClangResult*);
    const char* (*bytes)(const ClangResult*);
    void* name;
    void* type;
    const char* (*log)(const ClangResult*);
    void (*release)(ClangResult*);
  };
  const Functions* functions;
};

using ClangCompile = int(const char* source, const char** headers, unsigned header_count,
                         const char** header_names, const char* precompiled, std::size_t precompiled_size,
                         const char* options, const char* drivers_options, const char* opencl_version,
                         ClangResult** result);

}  // namespace

CompilerReply run_opencl_clang(const char* library, const CompilerRequest& request) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  auto* compile = reinterpret_cast<ClangCompile*>(handle != nullptr ? dlsym(handle, "Compile") : nullptr);
  if (compile == nullptr) throw std::runtime_error(dlerror());
  const std::size_t line_end = request.module.find('\n');
  const std::string for_device = request.module.substr(0, line_end);
  const std::string source = request.module.substr(line_end + 1);
  ClangResult* result = nullptr;
  const int status = compile(source.c_str(), nullptr, 0, nullptr, nullptr, 0, request.options.c_str(),
                             for_device.c_str(), "300", &result);
  if (result == nullptr) throw std::runtime_error("opencl-clang gave error " + std::to_string(status));
  const ClangResult::Functions& call = *result->functions;
  const char* log = call.log(result);
  CompilerReply reply{std::nullopt, log != nullptr ? log : ""};
  if (status != 0) throw std::runtime_error(reply.log);
  reply.result.emplace(call.bytes(result), call.size(result));
  call.release(result);
  return reply;
}

}  // namespace zemem::sim
