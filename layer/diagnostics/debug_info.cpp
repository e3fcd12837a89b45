#include "diagnostics/debug_info.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "diagnostics/loaded_objects.hpp"
#include "format/function_name.hpp"
#include "support/text.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): this is the sanitizer's name.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_ignore_object(const void* object);

namespace zemem {
namespace {

// The standard finder would also ask a debuginfod server; this one reads only /usr/lib/debug.
const Dwfl_Callbacks local_files_only{.find_debuginfo = dwfl_build_id_find_debuginfo,
                                      .section_address = dwfl_offline_section_address};

std::string inlined_name(Dwarf_Die& scope) {
  Dwarf_Attribute attribute;
  const char* linkage = dwarf_formstring(dwarf_attr_integrate(&scope, DW_AT_linkage_name, &attribute));
  return symbols_name(linkage != nullptr ? linkage : dwarf_diename(&scope));
}

Dwarf_Word number_of(Dwarf_Die& scope, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&scope, name, &attribute), &number);
  return number;
}

// DWARF describes lambdas and members of local classes inside functions whose address ranges do not contain
// their code. Finding them means reading the whole unit, so that is tried only if the quick search fails.
enum class Search : std::uint8_t { namespaces, everywhere };

// Collects the inlined calls around an address, outermost first. dwarf_getscopes would stop at the innermost.
bool find_inlined_calls(Dwarf_Die& parent, Dwarf_Addr address, Search search, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int more = dwarf_child(&parent, &child); more == 0; more = dwarf_siblingof(&child, &child)) {
    if (dwarf_haspc(&child, address) == 1) {
      if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) calls.push_back(child);
      find_inlined_calls(child, address, Search::everywhere, calls);
      return true;
    }
    const bool may_hold_it = search == Search::everywhere || dwarf_tag(&child) == DW_TAG_namespace;
    if (may_hold_it && find_inlined_calls(child, address, search, calls)) return true;
  }
  return false;
}

}  // namespace

// Finds the value whose range holds an address. Of several that start at one address, the last added wins.
template <typename Value>
class RangeIndex {
 public:
  void add(Range range, Value value) { entries_.push_back({range, value}); }
  void sort() { std::ranges::stable_sort(entries_, {}, start_of); }

  const Value* find(Address address) const {
    const auto after = std::ranges::upper_bound(entries_, address, {}, start_of);
    return after != entries_.begin() && after[-1].range.contains(address) ? &after[-1].value : nullptr;
  }

 private:
  struct Entry {
    Range range;
    Value value;
  };
  static Address start_of(const Entry& entry) { return entry.range.base; }

  std::vector<Entry> entries_;
};

struct DebugInfo::Index {
  RangeIndex<const char*> symbols;
  RangeIndex<Dwarf_Die*> units;
  Dwarf_Addr bias = 0;

  // A symbol table has its local names first, so an exported name wins over a local alias.
  void add_symbols(Dwfl_Module* module) {
    for (int number = 1, count = dwfl_module_getsymtab(module); number < count; ++number) {
      GElf_Sym symbol{};
      GElf_Addr address = 0;
      const char* name =
          dwfl_module_getsym_info(module, number, &symbol, &address, nullptr, nullptr, nullptr);
      if (name != nullptr && symbol.st_size != 0 && GELF_ST_TYPE(symbol.st_info) != STT_TLS)
        symbols.add({address, symbol.st_size}, name);
    }
    symbols.sort();
  }

  // The ranges are read from the units themselves, because Clang and icpx do not write .debug_aranges.
  void add_units(Dwfl_Module* module) {
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
      Dwarf_Addr base = 0;
      Dwarf_Addr start = 0;
      Dwarf_Addr end = 0;
      for (std::ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;) {
        // The linker puts the code that it has discarded at 0.
        if (start != 0 && start < end) units.add({start + bias, end - start}, unit);
      }
    }
    units.sort();
  }
};

// Before glibc 2.35, the first use of a library's thread-local variables waits for any running dlopen. If
// that use came on the helper thread while a constructor waits for that thread, the two would deadlock.
void DebugInfo::prepare_libraries() {
  elf_errno();
  dwarf_errno();
}

bool DebugInfo::begin_session(int descriptor) {
  if (descriptor < 0) return false;
  session_ = dwfl_begin(&local_files_only);
  // The session is never ended, on purpose, so LeakSanitizer must not call it a leak.
  if (__lsan_ignore_object != nullptr && session_ != nullptr) __lsan_ignore_object(session_);
  if (session_ != nullptr)
    module_ = dwfl_report_elf(session_, path_.c_str(), path_.c_str(), descriptor, 0, true);
  if (module_ == nullptr) {
    close(descriptor);
    return false;
  }
  dwfl_report_end(session_, nullptr, nullptr);
  return true;
}

DebugInfo::DebugInfo(const ObjectFile& file) : path_(file.path), index_(std::make_unique<Index>()) {
  if (!begin_session(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))) return;
  const unsigned char* build_id = nullptr;
  GElf_Addr ignored = 0;
  const std::size_t size = std::max(0, dwfl_module_build_id(module_, &build_id, &ignored));
  if (object_version({build_id, size}, path_) != file.version) return;
  index_->add_symbols(module_);
  // The C library is on every stack. Its lines help nobody, and unpacking them takes a tenth of a second.
  if (!file_name(path_).starts_with("libc.so")) index_->add_units(module_);
}

DebugInfo::~DebugInfo() = default;

snapshot::Stack DebugInfo::frames_at(Address offset) {
  snapshot::Frame frame{.library = path_, .offset = {offset}};
  const auto set_line = [&](const char* file, Dwarf_Word line) {
    frame.file = file == nullptr ? "" : file;
    frame.line = static_cast<std::uint32_t>(line);
  };

  snapshot::Stack frames;
  if (Dwarf_Die* const* unit = index_->units.find(offset)) {
    const Dwarf_Addr address = offset - index_->bias;
    if (Dwarf_Line* row = dwarf_getsrc_die(*unit, address)) {
      int line = 0;
      dwarf_lineno(row, &line);
      set_line(dwarf_linesrc(row, nullptr, nullptr), line);
    }
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(*unit, &files, nullptr);
    std::vector<Dwarf_Die> calls;
    for (const Search search : {Search::namespaces, Search::everywhere}) {
      if (find_inlined_calls(**unit, address, search, calls)) break;
    }
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
      frame.function = inlined_name(*call);
      frames.push_back(frame);
      set_line(dwarf_filesrc(files, number_of(*call, DW_AT_call_file), nullptr, nullptr),
               number_of(*call, DW_AT_call_line));
    }
  }
  const char* const* symbol = index_->symbols.find(offset);
  frame.function = symbol == nullptr ? "" : symbols_name(*symbol);
  frames.push_back(frame);
  return frames;
}

}  // namespace zemem
