#include "simulator/kernels/compiler.hpp"

#include <csignal>
#include <set>
#include <sstream>
#include <system_error>

#include "simulator/kernels/records.hpp"
#include "support/text.hpp"

namespace zemem::sim {
namespace {

std::string cache_key(const Engine& engine, const CompilerRequest& request) {
  return joined_records({"module 1", engine.compilers->identity.key, engine.name,
                         engine.opencl.text(CL_DEVICE_VERSION), request.options, request.module});
}

Compiled compile_anew(const Engine& engine, CompilerRequest request) {
  CompilerReply reply;
  try {
    reply = engine.compilers->ask(std::move(request));
  } catch (const std::system_error& error) {
    throw BuildFailure(error.what() + std::string("."));
  }
  std::erase(reply.log, '\0');
  std::string log(trimmed(reply.log));
  if (reply.result) return {std::move(*reply.result), std::move(log)};
  std::string how = " could not build this module.";
  if (reply.signal != 0)
    how = " crashed on this module, with signal " + std::to_string(reply.signal) + ". It may be malformed.";
  if (reply.signal == SIGXCPU) how = " was stopped after too long on this module. It may be malformed.";
  throw BuildFailure(engine.name + how + (log.empty() ? "" : '\n' + log));
}

}  // namespace

std::string engine_options(const Engine& engine, std::string_view build_flags) {
  std::set<std::string> known{
      "opt-disable",     "fast-relaxed-math",        "mad-enable", "denorms-are-zero", "finite-math-only",
      "no-signed-zeros", "unsafe-math-optimizations"};
  if ((engine.opencl.value<cl_bitfield>(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) !=
      0) {
    known.insert("fp32-correctly-rounded-divide-sqrt");
  }
  std::set<std::string> chosen;
  std::istringstream flags{std::string(build_flags)};
  for (std::string flag; flags >> flag;) {
    if (flag == "-ze-opt-level=0" || flag == "-ze-opt-level=O0") chosen.insert("-cl-opt-disable");
    const bool has_prefix = flag.starts_with("-ze-") || flag.starts_with("-cl-");
    if (has_prefix && known.contains(flag.substr(4))) chosen.insert("-cl-" + flag.substr(4));
  }
  std::string options;
  for (const std::string& option : chosen) options += option + ' ';
  return options;
}

Compiled compile(const Engine& engine, const SpirvWords& module, const std::string& options) {
  CompilerRequest request{CompilerTask::build,
                          options,
                          {reinterpret_cast<const char*>(module.data()), module.size() * sizeof module[0]}};
  const std::string key = cache_key(engine, request);
  if (const auto entry = engine.cache.find(key)) {
    if (const auto parts = split_records(*entry); parts && parts->size() == 2)
      return {std::string(parts->front()), std::string(parts->back())};
  }
  Compiled compiled = compile_anew(engine, std::move(request));
  engine.cache.store(key, joined_records({compiled.binary, compiled.log}));
  return compiled;
}

}  // namespace zemem::sim
