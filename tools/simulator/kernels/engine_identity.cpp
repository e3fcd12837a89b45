#include "simulator/kernels/engine_identity.hpp"

#include <cpuid.h>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "simulator/kernels/opencl.hpp"
#include "simulator/kernels/records.hpp"
#include "simulator/signals.hpp"
#include "support/units.hpp"

namespace zemem::sim {
namespace {

namespace fs = std::filesystem;

// Only the dynamic linker knows what a name with no folder stands for.
std::string file_of_library(const std::string& library) {
  if (library.find('/') != std::string::npos) return library;
  const SignalHandlersKept handlers;
  const ProgramSignalsBlocked inherited_by_the_engines_threads;
  void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL);
  const link_map* loaded = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0)
    throw OpenClError(dlerror());
  return loaded->l_name;
}

// The start of a library has its build id and the sizes of its parts. Unlike the file's time, these are the
// same after a CI job has installed the same version again.
std::string digest_of_start(const fs::path& file) {
  std::string start(64 * KiB, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  std::error_code missing;
  return std::to_string(std::hash<std::string>{}(start)) + ' ' + std::to_string(fs::file_size(file, missing));
}

std::string processor_features() {
  std::string features;
  // The maker, the model, three leaves of instruction sets, and the registers that can be saved.
  for (const auto& [leaf, part] : {std::pair{0U, 0U}, {1, 0}, {7, 0}, {7, 1}, {0x80000001, 0}, {13, 0}}) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __get_cpuid_count(leaf, part, &eax, &ebx, &ecx, &edx);
    if (leaf == 1) ebx = 0;  // it tells which core was asked
    for (const unsigned word : {eax, ebx, ecx, edx}) features += std::to_string(word) + ' ';
  }
  return features;
}

bool may_change_code(std::string_view variable) {
  constexpr std::array prefixes{"CL_", "VOLCANO_", "DPCPP_CPU_", "POCL_"};
  return !variable.starts_with("POCL_CACHE_DIR=") &&
         std::ranges::any_of(prefixes, [&](const char* prefix) { return variable.starts_with(prefix); });
}

}  // namespace

EngineIdentity::EngineIdentity(const std::string& library) {
  std::error_code error;
  file = fs::absolute(file_of_library(library), error);
  const fs::path real = fs::canonical(file, error);
  if (error) throw OpenClError(error.message());
  // Intel's engine reads its settings from cl.cfg too.
  key = joined_records({real.native(), digest_of_start(real), digest_of_start(real.parent_path() / "cl.cfg"),
                        processor_features()});
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("LD_PRELOAD=")) environment.emplace_back(*entry);
  }
  std::ranges::sort(environment);
  for (const std::string& variable : environment) {
    if (may_change_code(variable)) append_record(key, variable);
  }
}

}  // namespace zemem::sim
