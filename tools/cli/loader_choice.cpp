#include "cli/loader_choice.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "frameworks/table.hpp"

namespace zemem::cli {
namespace {

struct CloseLibrary {
  void operator()(void* library) const { dlclose(library); }
};

std::unique_ptr<void, CloseLibrary> open_library(const std::filesystem::path& name) {
  return std::unique_ptr<void, CloseLibrary>(dlopen(name.c_str(), RTLD_LAZY));
}

std::filesystem::path bundled_loader(const std::filesystem::path& libraries) {
  return libraries / "loader" / loader_name;
}

// The dynamic linker gives a library the path by which it found it, so that path is in the variable.
bool is_users_choice(void* loader) {
  const std::filesystem::path file = file_of_loader(loader);
  const auto is_in = [](const char* variable, const std::string& text) {
    const char* value = std::getenv(variable);
    return value != nullptr && std::string_view(value).find(text) != std::string_view::npos;
  };
  return is_in("LD_LIBRARY_PATH", file.parent_path()) || is_in("LD_PRELOAD", "libze_loader");
}

// A real driver was installed for the system's loader, so that one stays if it can. The simulator is tested
// with the bundled one, which only the user's explicit choice overrides.
bool will_usual_loader_do(bool is_simulated) {
  const auto usual = open_library(loader_name);
  return usual && is_new_enough(usual.get()) && (!is_simulated || is_users_choice(usual.get()));
}

}  // namespace

std::vector<std::filesystem::path> folders_for_loader(const std::filesystem::path& libraries,
                                                      bool is_simulated) {
  const std::filesystem::path bundled = bundled_loader(libraries);
  if (!std::filesystem::exists(bundled) || will_usual_loader_do(is_simulated)) return {};
  // The loader needs GCC 11's C++ library, which is newer than some of the systems that the wheel is for.
  const std::filesystem::path cpp_library = libraries / "cpp-library";
  if (std::filesystem::exists(cpp_library) && !open_library(bundled))
    return {cpp_library, bundled.parent_path()};
  return {bundled.parent_path()};
}

bool has_any_loader(const std::filesystem::path& libraries) {
  return std::filesystem::exists(bundled_loader(libraries)) || open_library(loader_name);
}

std::filesystem::path file_of_loader(void* loader) {
  Dl_info file{.dli_fname = loader_name};
  dladdr(dlsym(loader, "zeInit"), &file);
  return file.dli_fname;
}

bool is_bundled_loader(void* loader, const std::filesystem::path& libraries) {
  std::error_code missing;
  return std::filesystem::equivalent(file_of_loader(loader), bundled_loader(libraries), missing);
}

bool is_new_enough(void* loader) {
  return std::ranges::all_of(frameworks::all, [&](const Framework* framework) {
    return framework->needs.function == nullptr || dlsym(loader, framework->needs.function) != nullptr;
  });
}

}  // namespace zemem::cli
