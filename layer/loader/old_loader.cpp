#include "old_loader.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>

#include "../frameworks/table.hpp"
#include "../support/run_tally.hpp"
#include "loaded_libraries.hpp"
#include "slot.hpp"

namespace zemem::dispatch {
namespace {

constexpr const char* loader_name = "libze_loader.so.1";

// "1.8.0" for a link to libze_loader.so.1.8.0. The loader itself tells its version only once it has started.
const char* version_of(const char* link, Path& buffer) {
  const char* suffix =
      realpath(link, buffer.data()) == nullptr ? nullptr : std::strstr(buffer.data(), loader_name);
  return suffix == nullptr ? "unknown" : suffix + std::strlen(loader_name) - 1;
}

// The loader may not be loaded, since a runtime that cannot link to it unloads it again. Intel's libraries
// look for it in their own folder first.
void* loader_of(const Framework& framework) {
  void* loader = dlopen(loader_name, RTLD_LAZY | RTLD_NOLOAD);
  if (loader == nullptr) loader = dlopen(beside(address_in(framework), loader_name).data(), RTLD_LAZY);
  return loader != nullptr ? loader : dlopen(loader_name, RTLD_LAZY);
}

bool explain_if_too_old(const Framework& framework) {
  if (framework.needs.function == nullptr || !is_loaded(framework)) return false;
  void* loader = loader_of(framework);
  if (loader == nullptr || dlsym(loader, framework.needs.function) != nullptr) return false;
  Dl_info file{.dli_fname = loader_name};
  dladdr(dlsym(loader, "zeInit"), &file);
  Path real_path{};
  std::array<char, 800> problem{};
  std::snprintf(
      problem.data(), problem.size(),
      "Level Zero loader is too old for %s, which will crash or find no GPU: %.600s, version %s, lacks %s",
      framework.name.data(), file.dli_fname, version_of(file.dli_fname, real_path), framework.needs.function);
  std::array<char, 160> remedy{};
  std::snprintf(remedy.data(), remedy.size(),
                "Install %s or later, such as conda-forge's level-zero, and put its folder first in "
                "LD_LIBRARY_PATH.",
                framework.needs.known_good_version);
  tell("zemem: the %s\n  %s\n", problem.data(), remedy.data());
  // A test runner captures stderr, and loses it in the crash. So the message is repeated in the verdict.
  std::array<char, 1000> remark{};
  std::snprintf(remark.data(), remark.size(), "The %s. %s", problem.data(), remedy.data());
  add_remark_to_run(remark.data());
  return true;
}

}  // namespace

bool explain_old_loader() {
  return std::ranges::any_of(frameworks::all, [](const Framework* one) { return explain_if_too_old(*one); });
}

}  // namespace zemem::dispatch
