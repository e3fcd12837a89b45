// Which Level Zero loader a program gets: the system's, or the one that an installation by pip has bundled.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace zemem::cli {

inline constexpr const char* loader_name = "libze_loader.so.1";
inline constexpr std::string_view how_to_get_a_loader =
    "This copy of zemem bundles no loader. Install conda-forge's level-zero and put its folder first in "
    "LD_LIBRARY_PATH, or install zemem with pip while micromamba is on the PATH.";

// `libraries` is zemem's own folder of libraries.

// The folders to put first in LD_LIBRARY_PATH. There are none if the program is to keep the loader that it
// would get without zemem.
std::vector<std::filesystem::path> folders_for_loader(const std::filesystem::path& libraries,
                                                      bool is_simulated);
bool has_any_loader(const std::filesystem::path& libraries);

// These take a loader's handle from dlopen.
std::filesystem::path file_of_loader(void* loader);
bool is_bundled_loader(void* loader, const std::filesystem::path& libraries);
// Whether it has the functions that every known framework calls.
bool is_new_enough(void* loader);

}  // namespace zemem::cli
