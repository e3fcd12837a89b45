#include "redirect.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>

namespace zemem::dispatch {
namespace {

using Word = ElfW(Addr);

#ifdef __x86_64__
constexpr bool is_x86 = true;
#else
constexpr bool is_x86 = false;
#endif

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

  bool overwrite(Word& word, Word value) const {
    return while_writable(reinterpret_cast<Word>(&word), sizeof word,
                          [&] { std::atomic_ref(word).store(value); });
  }

  // Changes the GOT slots that the dynamic linker has already filled. Slots that it binds later get their
  // value from the symbol table. Returns false if the library has no slot for this symbol.
  bool rebind(const ElfW(Sym) & symbol, Word from, Word to) const {
    const auto* symbols = at<const ElfW(Sym)>(dynamic_value(DT_SYMTAB));
    bool is_rebound = false;
    for (const auto table : {relocations(DT_JMPREL, DT_PLTRELSZ), relocations(DT_RELA, DT_RELASZ)}) {
      for (const ElfW(Rela) & relocation : table) {
        if (&symbols[ELF64_R_SYM(relocation.r_info)] != &symbol) continue;
        Word& slot = *at<Word>(map_.l_addr + relocation.r_offset);
        if (slot == from && !overwrite(slot, to)) return false;
        is_rebound = true;
      }
    }
    return is_rebound;
  }

  // With -Bsymbolic or -Bsymbolic-functions there is no slot, so the relative offset in the call instruction
  // is patched.
  bool retarget_only_call(Word from, Word to) const {
    const Word operand = operand_of_only_call(from);
    const auto distance = static_cast<Distance>(to - (operand + sizeof(Distance)));
    return operand != 0 && target_of(operand, distance) == to &&
           while_writable(operand, sizeof distance,
                          [&] { std::memcpy(at<void>(operand), &distance, sizeof distance); });
  }

 private:
  using Distance = std::int32_t;
  static constexpr std::uint8_t x86_call = 0xe8;
  static constexpr std::uint8_t x86_jump = 0xe9;

  static Word target_of(Word operand, Distance distance) {
    return operand + sizeof distance + static_cast<Word>(distance);
  }

  // Returns 0 unless there is exactly one call. Other bytes could look like such a call by chance, and would
  // then show up as a second one.
  Word operand_of_only_call(Word target) const {
    Word found = 0;
    for (const ElfW(Phdr) & segment : segments_) {
      if (!is_x86 || segment.p_type != PT_LOAD || segment.p_flags != (PF_R | PF_X)) continue;
      const Word start = map_.l_addr + segment.p_vaddr;
      for (Word operand = start + 1; operand + sizeof(Distance) <= start + segment.p_filesz; ++operand) {
        const std::uint8_t opcode = *at<const std::uint8_t>(operand - 1);
        if (opcode != x86_call && opcode != x86_jump) continue;
        Distance distance = 0;
        std::memcpy(&distance, at<const void>(operand), sizeof distance);
        if (target_of(operand, distance) != target) continue;
        if (found != 0) return 0;
        found = operand;
      }
    }
    return found;
  }

  // Works on a read-only page too. Returns false, having written nothing, if the system forbids that.
  template <typename Write>
  bool while_writable(Word address, std::size_t size, Write write) const {
    const Word page = address & ~(page_size_ - 1);
    const std::size_t length = address + size - page;
    const int protection = protection_of(page);
    if (protection == PROT_NONE || mprotect(at<void>(page), length, protection | PROT_WRITE) != 0)
      return false;
    write();
    mprotect(at<void>(page), length, protection);
    return true;
  }

  int protection_of(Word page) const {
    int protection = PROT_NONE;
    for (const ElfW(Phdr) & segment : segments_) {
      const Word start = map_.l_addr + segment.p_vaddr;
      const Word end = start + segment.p_memsz;
      if (page + page_size_ <= start || page >= end) continue;
      // If the RELRO segment does not fill its last page, the dynamic linker leaves that page writable.
      if (segment.p_type == PT_GNU_RELRO && page + page_size_ <= end) return PROT_READ;
      if (segment.p_type == PT_LOAD) {
        protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                     ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
      }
    }
    return protection;
  }

  // Returns 0 if there is no such entry. The dynamic linker has already made the addresses in these entries
  // absolute.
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

bool redirect(void* function, const char* name, void* replacement) {
  Dl_info found{};
  void* map = nullptr;
  void* symbol = nullptr;
  if (dladdr1(function, &found, &map, RTLD_DL_LINKMAP) == 0 ||
      dladdr1(function, &found, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr ||
      std::strcmp(found.dli_sname, name) != 0) {
    return false;
  }
  const link_map& loaded = *static_cast<const link_map*>(map);
  const Library library(loaded);
  const auto target = reinterpret_cast<Word>(replacement);
  const auto original = reinterpret_cast<Word>(function);
  auto& entry = *static_cast<ElfW(Sym)*>(symbol);
  return library.overwrite(entry.st_value, target - loaded.l_addr) &&
         (library.rebind(entry, original, target) || library.retarget_only_call(original, target));
}

}  // namespace zemem::dispatch
