#include "simulator/faults/kernel_objects.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "support/text.hpp"

namespace zemem::sim {
namespace {

// See "JIT Compilation Interface" in GDB's manual.
struct JitEntry {
  const JitEntry* next;
  const JitEntry* previous;
  const std::byte* image;
  std::uint64_t size;
};

struct JitDescriptor {
  std::uint32_t version;
  std::uint32_t action;
  const JitEntry* relevant;
  const JitEntry* first;
};

// An object that the engine has made or is made of, and so a well-formed one.
class Elf {
 public:
  explicit Elf(const std::byte* start) : start_(start) {}

  std::span<const Elf64_Shdr> sections() const {
    return {at<Elf64_Shdr>(header().e_shoff), header().e_shnum};
  }

  // Calls visit(name, symbol), also for local symbols.
  template <typename Visit>
  void for_each_symbol(Visit visit) const {
    for (const Elf64_Shdr& table : sections()) {
      if (table.sh_type != SHT_SYMTAB) continue;
      const char* names = at<char>(sections()[table.sh_link].sh_offset);
      for (const Elf64_Sym& symbol :
           std::span(at<Elf64_Sym>(table.sh_offset), table.sh_size / sizeof(Elf64_Sym)))
        visit(std::string_view(names + symbol.st_name), symbol);
    }
  }

 private:
  const Elf64_Ehdr& header() const { return *at<Elf64_Ehdr>(0); }
  template <typename Record>
  const Record* at(Bytes offset) const {
    return reinterpret_cast<const Record*>(start_ + offset);
  }

  const std::byte* start_;
};

struct Library {
  std::string path;
  Address bias = 0;
  Range addresses;
};

std::vector<Library> loaded_libraries() {
  std::vector<Library> libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
        Bytes size = 0;
        for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type == PT_LOAD) size = std::max<Bytes>(size, segment.p_vaddr + segment.p_memsz);
        }
        static_cast<std::vector<Library>*>(found)->push_back(
            {object->dlpi_name, object->dlpi_addr, {object->dlpi_addr, size}});
        return 0;
      },
      &libraries);
  return libraries;
}

// The engine does not export the descriptor, so it is looked up in the library's file.
const JitDescriptor* find_jit_descriptor(const std::vector<Library>& libraries) {
  const auto engine = std::ranges::find_if(
      libraries, [](const Library& library) { return file_name(library.path).starts_with("libintelocl"); });
  const int file = engine == libraries.end() ? -1 : open(engine->path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return nullptr;
  const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
  void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (bytes == MAP_FAILED) return nullptr;
  Address address = 0;
  Elf(static_cast<const std::byte*>(bytes))
      .for_each_symbol([&](std::string_view name, const Elf64_Sym& symbol) {
        if (name == "__jit_debug_descriptor") address = engine->bias + symbol.st_value;
      });
  munmap(bytes, size);
  return static_cast<const JitDescriptor*>(pointer_to(address));
}

// The engine has written into the image where it loaded each section.
void add_jit_object(const JitEntry& entry, std::span<const std::string> kernels,
                    std::vector<KernelCodeRange>& code) {
  const Elf elf(entry.image);
  std::vector<std::string> own;
  elf.for_each_symbol([&](std::string_view name, const Elf64_Sym& /*symbol*/) {
    if (std::ranges::count(kernels, name) != 0) own.emplace_back(name);
  });
  if (own.empty()) return;
  elf.for_each_symbol([&](std::string_view name, const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx >= elf.sections().size()) return;
    const Address section = elf.sections()[symbol.st_shndx].sh_addr;
    code.push_back({.addresses = {section + symbol.st_value, symbol.st_size},
                    .function = std::string(name),
                    .kernels = own,
                    .image = {entry.image, entry.size},
                    .section = symbol.st_shndx,
                    .bias = section});
  });
}

void add_pocl_library(const Library& library, std::span<const std::string> kernels,
                      std::vector<KernelCodeRange>& code) {
  void* handle = library.path.empty() ? nullptr : dlopen(library.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return;
  for (const std::string& kernel : kernels) {
    if (!library.addresses.contains(
            address_of(dlsym(handle, ("_pocl_kernel_" + kernel + "_workgroup").c_str()))))
      continue;
    code.push_back({library.addresses, kernel, {kernel}, library.path, {}, 0, library.bias});
  }
  dlclose(handle);
}

}  // namespace

std::vector<KernelCodeRange> find_kernel_code(std::span<const std::string> kernels) {
  std::vector<KernelCodeRange> code;
  const std::vector<Library> libraries = loaded_libraries();
  static const JitDescriptor* const descriptor = find_jit_descriptor(libraries);
  for (const JitEntry* entry = descriptor != nullptr ? descriptor->first : nullptr; entry != nullptr;
       entry = entry->next) {
    add_jit_object(*entry, kernels, code);
  }
  if (!code.empty()) return code;
  for (const Library& library : libraries) add_pocl_library(library, kernels, code);
  return code;
}

}  // namespace zemem::sim
