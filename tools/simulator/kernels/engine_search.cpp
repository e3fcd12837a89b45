#include "simulator/kernels/engine_search.hpp"

#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "support/text.hpp"

namespace zemem::sim {
namespace {

namespace fs = std::filesystem;

// The entries of a variable that is a list with colons.
std::vector<fs::path> listed_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream list(value != nullptr ? value : "");
  std::vector<fs::path> entries;
  for (std::string entry; std::getline(list, entry, ':');) {
    if (!entry.empty()) entries.emplace_back(entry);
  }
  return entries;
}

// A place that is missing or unreadable simply holds no engine.
class Search {
 public:
  // An .icd file names its library in its first line, maybe with no folder, for the dynamic linker to find.
  void add_file(const fs::path& file) {
    std::string library = file;
    if (file.extension() == ".icd") {
      library.clear();
      std::getline(std::ifstream(file), library);
    }
    const fs::path path = fs::path(trimmed(library)).lexically_normal();
    if (!path.empty() && std::ranges::count(found, path) == 0) found.push_back(path);
  }

  void add_vendors(const fs::path& folder) {
    std::vector<fs::path> files;
    for (const auto& entry : fs::directory_iterator(folder, ignored_)) {
      if (entry.path().extension() == ".icd") files.push_back(entry.path());
    }
    std::ranges::sort(files);
    for (const fs::path& file : files) add_file(file);
  }

  // oneAPI and Intel's Python wheels put the engine beside the other libraries, and conda registers it.
  void add_library_folder(const fs::path& folder) {
    if (fs::exists(folder / "libintelocl.so", ignored_)) add_file(folder / "libintelocl.so");
    add_vendors(folder / "../etc/OpenCL/vendors");
  }

  void add_anything(const fs::path& path) {
    if (!fs::is_directory(path, ignored_)) return add_file(path);
    add_vendors(path);
    add_library_folder(path);
    add_library_folder(path / "lib");
  }

  std::vector<fs::path> found;

 private:
  std::error_code ignored_;
};

}  // namespace

bool means_no_engine(std::string_view choice) { return lowercase(trimmed(choice)) == "none"; }

std::optional<std::string> cache_folder_from(std::string_view value) {
  const auto is_one_of = [word = lowercase(trimmed(value))](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) != 0;
  };
  if (is_one_of({"", "1", "on", "true", "yes"})) return std::nullopt;
  if (is_one_of({"0", "off", "false", "no", "none"})) return "";
  std::error_code no_current_folder;
  return fs::absolute(trimmed(value), no_current_folder);
}

std::vector<fs::path> engine_candidates(std::string_view choice) {
  Search search;
  if (!trimmed(choice).empty()) {
    if (!means_no_engine(choice)) search.add_anything(trimmed(choice));
    return search.found;
  }
  for (const char* variable : {"OCL_ICD_FILENAMES", "OCL_ICD_VENDORS"}) {
    for (const fs::path& path : listed_in(variable)) search.add_anything(path);
  }
  // The installation that the program's own runtime comes from need not have been activated.
  for (const char* name : {"libsycl", "libomptarget", "libOpenCL.so", "libze_loader.so"}) {
    if (const fs::path library = loaded_library(name); !library.empty()) {
      search.add_library_folder(library.parent_path());
    }
  }
  // pip puts the engine into the environment that has zemem: the preload is in its lib/zemem.
  if (const fs::path preload = loaded_library("libzemem_preload.so"); !preload.empty())
    search.add_library_folder(preload.parent_path().parent_path());
  for (const char* variable : {"CONDA_PREFIX", "VIRTUAL_ENV"}) {
    for (const fs::path& prefix : listed_in(variable)) search.add_library_folder(prefix / "lib");
  }
  for (const fs::path& folder : listed_in("LD_LIBRARY_PATH")) search.add_library_folder(folder);
  search.add_vendors("/etc/OpenCL/vendors");
  search.add_library_folder("/opt/intel/oneapi/compiler/latest/lib");
  // Intel's driver for GPUs has no CPU device, and opening it ends a program built with AddressSanitizer.
  std::erase_if(search.found, [](const fs::path& library) { return library.filename() == "libigdrcl.so"; });
  return search.found;
}

fs::path loaded_library(std::string_view name) {
  std::pair<std::string_view, const char*> query{name, ""};
  const auto look_at = [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
    auto& [wanted, found] = *static_cast<std::pair<std::string_view, const char*>*>(data);
    if (!file_name(library->dlpi_name).starts_with(wanted)) return 0;
    found = library->dlpi_name;
    return 1;
  };
  dl_iterate_phdr(look_at, &query);
  return query.second;
}

}  // namespace zemem::sim
