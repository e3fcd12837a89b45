#include "simulator/opencl_device/front_end.hpp"

#include <sstream>

#include "simulator/instrument/build_failure.hpp"
#include "simulator/kernels/compiler_pool.hpp"
#include "simulator/kernels/engine_search.hpp"
#include "simulator/kernels/records.hpp"
#include "simulator/state.hpp"

namespace zemem::sim::opencl_device {
namespace {

// Each candidate is a full path, as a bare name could be resolved only by loading the library into this
// process.
std::vector<std::string> front_end_candidates(const EngineSettings& settings, const Engine* engine) {
  std::vector<std::filesystem::path> engines = engine_candidates(settings.choice);
  if (engine != nullptr) engines.insert(engines.begin(), engine->path);
  std::vector<std::string> libraries;
  const std::vector<std::filesystem::path> folders{"/usr/local/lib", loaded_library("libc.so").parent_path()};
  libraries.reserve(engines.size());
  for (const auto& path : engines) {
    if (path.has_parent_path()) libraries.push_back(path.parent_path() / "libcommon_clang.so");
  }
  // Distributions and Intel's GPU driver name it after its version of LLVM.
  for (int version = 30; version >= 14; --version) {
    for (const auto& folder : folders) {
      for (const char* name : {"libopencl-clang.so.", "libopencl-clang2.so."})
        libraries.push_back(folder / (name + std::to_string(version)));
    }
  }
  return libraries;
}

// The front end knows nothing about the device, so the options must list each extension and feature.
std::string options_for_device(const ComputeLimits& limits) {
  // Its header does not compile as OpenCL C 3.0 without the features for images.
  constexpr const char* features =
      " __opencl_c_int64 __opencl_c_subgroups __opencl_c_generic_address_space __opencl_c_images"
      " __opencl_c_read_write_images __opencl_c_program_scope_global_variables"
      " __opencl_c_work_group_collective_functions __opencl_c_atomic_order_acq_rel"
      " __opencl_c_atomic_order_seq_cst __opencl_c_atomic_scope_device __opencl_c_atomic_scope_all_devices";
  std::istringstream names(language_extensions(limits) + features +
                           (limits.double_floats ? " __opencl_c_fp64" : ""));
  std::string enabled = " -cl-ext=-all";
  std::string macros;
  for (std::string name; names >> name;) {
    enabled += ",+" + name;
    // Clang defines the features' macros itself, for the versions of the language that have them.
    if (name.starts_with("cl_")) macros += " -D" + name + "=1";
  }
  return enabled + macros;
}

// Sources that are written for Intel's driver use half precision without a pragma. They also use block reads
// and writes of bytes and of 64-bit numbers, which only the newer versions of the front end declare.
std::string prelude() {
  std::ostringstream text;
  text << "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n";
  for (const auto& [type, suffix] : {std::pair{"uchar", "_uc"}, std::pair{"ulong", "_ul"}}) {
    for (const char* width : {"", "2", "4", "8", "16"}) {
      constexpr const char* start = "__attribute__((overloadable, convergent)) ";
      text << start << type << width << " intel_sub_group_block_read" << suffix << width << "(const __global "
           << type << "*);\n"
           << start << "void intel_sub_group_block_write" << suffix << width << "(__global " << type << "*, "
           << type << width << ");\n";
    }
  }
  return text.str() + "#line 1\n";
}

// The front end runs in its own process, because its LLVM can clash with the engine's or the program's.
struct FrontEnd {
  FrontEnd(const std::string& library, const Engine* engine)
      : processes(EngineIdentity(library)), cache(engine != nullptr ? &engine->cache : nullptr) {}

  CompilerReply run(const std::string& source, const std::string& options, const std::string& for_device) {
    // An included file could change without changing the key.
    const bool is_cached = cache != nullptr && source.find("#include") == std::string::npos;
    std::string key = "OpenCL C";
    for (const std::string& part : {processes.identity.key, own_options + for_device, options, source})
      append_record(key, part);
    if (auto spirv = is_cached ? cache->find(key) : std::nullopt) return {std::move(spirv)};
    CompilerReply reply =
        processes.ask({CompilerTask::translate, options, own_options + for_device + '\n' + source});
    if (is_cached && reply.result) cache->store(key, *reply.result);
    return reply;
  }

  CompilerPool processes;
  const BuildCache* cache;
  std::string own_options;
};

// By default a front end uses every SPIR-V extension that it knows. The newest front ends can be told not to,
// and the oldest know none that matters. Those in between, from oneAPI 2025, write untyped pointers, which
// the engines do not accept.
std::unique_ptr<FrontEnd> find_front_end(const EngineSettings& settings, const Engine* engine) {
  constexpr const char* few_extensions =
      " --spirv-ext=-all,+SPV_INTEL_subgroups,+SPV_EXT_shader_atomic_float_add,+SPV_EXT_shader_atomic_float_"
      "min_max";
  for (const std::string& library : front_end_candidates(settings, engine)) {
    try {
      auto front_end = std::make_unique<FrontEnd>(library, engine);
      for (const char* restriction : {few_extensions, ""}) {
        front_end->own_options = std::string("-emit-spirv") + restriction;
        const auto trial = front_end->run("kernel void k(global int* p) { *p = 1; }", "", "").result;
        if (trial && trial->find("SPV_KHR_untyped_pointers") == std::string::npos) return front_end;
      }
    } catch (const OpenClError& /*not_installed*/) {
      continue;
    }
  }
  return nullptr;
}

}  // namespace

std::string language_extensions(const ComputeLimits& limits) {
  std::string names =
      "cl_khr_byte_addressable_store cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics "
      "cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics cl_khr_subgroups "
      "cl_intel_subgroups cl_intel_subgroups_char cl_intel_subgroups_short cl_intel_subgroups_long "
      "cl_intel_required_subgroup_size";
  if (limits.half_floats) names += " cl_khr_fp16";
  if (limits.double_floats) names += " cl_khr_fp64";
  if (limits.long_atomics) names += " cl_khr_int64_base_atomics cl_khr_int64_extended_atomics";
  return names;
}

Translation translate_opencl_c(const std::string& source, const std::string& options) {
  const EngineSettings settings = [] {
    const std::lock_guard hold(state().lock);
    return state().config.engine;
  }();
  const Engine* engine = choose_engine(settings).engine;
  static FrontEnd* const front_end = find_front_end(settings, engine).release();
  if (front_end == nullptr) {
    const std::string problem =
        "A library builds its kernels from OpenCL C, and there is no front end for that. Install Debian's or "
        "Ubuntu's opencl-clang (libopencl-clang14 or later), or Intel's CPU runtime 2026 or later.";
    static std::once_flag was_said;
    std::call_once(was_said, say, problem);
    throw BuildFailure(problem);
  }
  const ComputeLimits limits = engine != nullptr ? engine->limits : ComputeLimits{};
  CompilerReply reply = front_end->run(prelude() + source, options, options_for_device(limits));
  if (reply.signal != 0)
    reply.log += "The front end for OpenCL C has died of signal " + std::to_string(reply.signal) + '.';
  if (!reply.result) throw BuildFailure(reply.log);
  return {std::move(*reply.result), std::move(reply.log)};
}

}  // namespace zemem::sim::opencl_device
