#include "redirect.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <span>

namespace zemem::dispatch {
namespace {

using Word = ElfW(Addr);

template <typename Type>
Type* at(Word address) {
  return reinterpret_cast<Type*>(address);  // NOLINT(performance-no-int-to-ptr)
}

class Library {
 public:
  explicit Library(const link_map& map) : map_(map) {
    dl_iterate_phdr(
        [](dl_phdr_info* found, std::size_t /*size*/, void* self) {
          auto& library = *static_cast<Library*>(self);
          if (found->dlpi_addr == library.map_.l_addr)
            library.segments_ = {found->dlpi_phdr, found->dlpi_phnum};
          return static_cast<int>(!library.segments_.empty());
        },
        this);
  }

  // Also into a read-only page. Does nothing if the system forbids that.
  void overwrite(Word& word, Word value) const {
    const Word page = reinterpret_cast<Word>(&word) & ~(page_size_ - 1);
    const int protection = protection_of(page);
    if (protection == PROT_NONE || mprotect(at<void>(page), page_size_, protection | PROT_WRITE) != 0) return;
    std::atomic_ref(word).store(value);
    mprotect(at<void>(page), page_size_, protection);
  }

  // Where the dynamic linker has already put this address. What it binds later comes from the symbol table.
  void rebind(Word from, Word to) const {
    for (const auto table : {relocations(DT_JMPREL, DT_PLTRELSZ), relocations(DT_RELA, DT_RELASZ)}) {
      for (const ElfW(Rela) & relocation : table) {
        Word& slot = *at<Word>(map_.l_addr + relocation.r_offset);
        if (ELF64_R_SYM(relocation.r_info) != 0 && slot == from) overwrite(slot, to);
      }
    }
  }

 private:
  int protection_of(Word page) const {
    int protection = PROT_NONE;
    for (const ElfW(Phdr) & segment : segments_) {
      const Word start = map_.l_addr + segment.p_vaddr;
      const Word end = start + segment.p_memsz;
      if (page + page_size_ <= start || page >= end) continue;
      // The dynamic linker leaves a last page writable that this segment does not fill.
      if (segment.p_type == PT_GNU_RELRO && page + page_size_ <= end) return PROT_READ;
      if (segment.p_type == PT_LOAD) {
        protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                     ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
      }
    }
    return protection;
  }

  // 0 if there is none. The dynamic linker has made the addresses among these absolute.
  Word dynamic_value(ElfW(Sxword) tag) const {
    const ElfW(Dyn)* entry = map_.l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_ptr : 0;
  }

  std::span<const ElfW(Rela)> relocations(ElfW(Sxword) start_tag, ElfW(Sxword) size_tag) const {
    return {at<const ElfW(Rela)>(dynamic_value(start_tag)), dynamic_value(size_tag) / sizeof(ElfW(Rela))};
  }

  const link_map& map_;
  const Word page_size_ = getpagesize();
  std::span<const ElfW(Phdr)> segments_;
};

}  // namespace

void redirect(void* function, const char* name, void* replacement) {
  Dl_info found{};
  void* map = nullptr;
  void* symbol = nullptr;
  if (dladdr1(function, &found, &map, RTLD_DL_LINKMAP) == 0 ||
      dladdr1(function, &found, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr ||
      std::strcmp(found.dli_sname, name) != 0) {
    return;
  }
  const link_map& loaded = *static_cast<const link_map*>(map);
  const Library library(loaded);
  const auto target = reinterpret_cast<Word>(replacement);
  library.overwrite(static_cast<ElfW(Sym)*>(symbol)->st_value, target - loaded.l_addr);
  library.rebind(reinterpret_cast<Word>(function), target);
}

}  // namespace zemem::dispatch
