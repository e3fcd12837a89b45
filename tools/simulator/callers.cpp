#include "simulator/callers.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <cstring>
#include <span>

#include "frameworks/table.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace zemem::sim {
namespace {

const link_map* file_at(const void* address) {
  Dl_info symbol{};
  void* file = nullptr;
  return dladdr1(address, &symbol, &file, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(file) : nullptr;
}

bool has_builders_mark(const dl_phdr_info& file) {
  for (const ElfW(Phdr) & segment : std::span(file.dlpi_phdr, file.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R) continue;
    for (const Framework* framework : frameworks::all) {
      const std::string_view mark = framework->opencl_builder_mark;
      const void* start = pointer_to(file.dlpi_addr + segment.p_vaddr);
      if (!mark.empty() && memmem(start, segment.p_filesz, mark.data(), mark.size()) != nullptr) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<std::string> calling_files() {
  std::array<void*, 64> frames{};
  const int count = backtrace(frames.data(), frames.size());
  // The simulator's own file is found by address, since it may be a copy with another name.
  const link_map* own = file_at(reinterpret_cast<void*>(&calling_files));
  std::vector<std::string> files;
  for (void* frame : std::span(frames).first(count)) {
    const link_map* file = file_at(frame);
    if (file == nullptr || file == own || std::ranges::count(files, file->l_name) != 0) continue;
    // A sanitizer's library intercepts backtrace, and so appears in the stack.
    if (!starts_with_any(file_name(file->l_name),
                         {"libzemem_", "libze_", "libOpenCL.", "libasan.", "libtsan."}))
      files.emplace_back(file->l_name);
  }
  return files;
}

const Framework* framework_of_file(std::string_view path) {
  for (const Framework* framework : frameworks::all) {
    if (starts_with_any(file_name(path), framework->libraries))
      return framework->part_of != nullptr ? framework->part_of : framework;
  }
  return nullptr;
}

bool builds_opencl_c(const std::string& path) {
  const Framework* framework = framework_of_file(path);
  if (framework != nullptr && !framework->opencl_builder_mark.empty()) return true;
  if (framework != nullptr && framework->kind == Framework::Kind::runtime) return false;
  const auto look_at = [](dl_phdr_info* file, std::size_t /*size*/, void* wanted) {
    return static_cast<int>(*static_cast<const std::string*>(wanted) == file->dlpi_name &&
                            has_builders_mark(*file));
  };
  return dl_iterate_phdr(look_at, const_cast<std::string*>(&path)) != 0;
}

}  // namespace zemem::sim
