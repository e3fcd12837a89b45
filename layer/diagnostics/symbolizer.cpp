#include "diagnostics/symbolizer.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "format/user_frame.hpp"
#include "support/large_stack.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

// The standard finder would also ask a debuginfod server; this one reads only /usr/lib/debug.
const Dwfl_Callbacks local_files_only{.find_debuginfo = dwfl_build_id_find_debuginfo,
                                      .section_address = dwfl_offline_section_address};

Dwfl_Module* open_module(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  Dwfl* session = file < 0 ? nullptr : dwfl_begin(&local_files_only);
  Dwfl_Module* module =
      session == nullptr ? nullptr : dwfl_report_elf(session, path.c_str(), path.c_str(), file, 0, true);
  if (module != nullptr) {
    dwfl_report_end(session, nullptr, nullptr);
  } else if (file >= 0) {
    dwfl_end(session);
    close(file);
  }
  return module;
}

// Demangled, without the last parameter list: the file and line say which overload it is.
std::string function_name(const char* symbol) {
  if (symbol == nullptr) return {};
  std::string plain(symbol, std::string_view(symbol).substr(0, std::string_view(symbol).find('@')).size());
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      plain.starts_with("_Z") ? abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr) : nullptr,
      &std::free);
  if (!demangled) return plain;
  std::string name = demangled.get();
  constexpr std::string_view noise = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(noise, at)) != std::string::npos;) name.erase(at, noise.size());
  int depth = 0;
  for (std::size_t at = name.rfind(')'); at != std::string::npos; --at) {
    depth += static_cast<int>(name[at] == ')') - static_cast<int>(name[at] == '(');
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

std::string inlined_name(Dwarf_Die& scope) {
  Dwarf_Attribute attribute;
  const char* linkage = dwarf_formstring(dwarf_attr_integrate(&scope, DW_AT_linkage_name, &attribute));
  return function_name(linkage != nullptr ? linkage : dwarf_diename(&scope));
}

Dwarf_Word number_of(Dwarf_Die& scope, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&scope, name, &attribute), &number);
  return number;
}

// Not dwfl_module_addrdie: it needs .debug_aranges, which Clang and icpx do not write.
Dwarf_Die* unit_around(Dwfl_Module* module, Address offset, Dwarf_Addr& bias) {
  Dwarf_Die* unit = nullptr;
  do {
    unit = dwfl_module_nextcu(module, unit, &bias);
  } while (unit != nullptr && dwarf_haspc(unit, offset - bias) != 1);
  return unit;
}

// Lambdas and members of local classes are described inside functions that do not contain their code. To
// look for them means reading the whole unit, so that is the second try.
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

snapshot::Stack look_up(Dwfl_Module* module, const CodeLocation& location) {
  snapshot::Frame frame{.library = *location.library, .offset = {location.offset}};
  if (module == nullptr) return {frame};
  const auto set_line = [&](const char* file, Dwarf_Word line) {
    frame.file = file == nullptr ? "" : file;
    frame.line = static_cast<std::uint32_t>(line);
  };

  snapshot::Stack frames;
  Dwarf_Addr bias = 0;
  if (Dwarf_Die* unit = unit_around(module, location.offset, bias)) {
    if (Dwarf_Line* row = dwarf_getsrc_die(unit, location.offset - bias)) {
      int line = 0;
      dwarf_lineno(row, &line);
      set_line(dwarf_linesrc(row, nullptr, nullptr), line);
    }
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(unit, &files, nullptr);
    std::vector<Dwarf_Die> calls;
    for (const Search search : {Search::namespaces, Search::everywhere}) {
      if (find_inlined_calls(*unit, location.offset - bias, search, calls)) break;
    }
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
      frame.function = inlined_name(*call);
      frames.push_back(frame);
      set_line(dwarf_filesrc(files, number_of(*call, DW_AT_call_file), nullptr, nullptr),
               number_of(*call, DW_AT_call_line));
    }
  }
  GElf_Off distance = 0;
  GElf_Sym symbol{};
  const char* name =
      dwfl_module_addrinfo(module, location.offset, &distance, &symbol, nullptr, nullptr, nullptr);
  // In a stripped library the nearest exported name belongs to some other function.
  frame.function = distance < symbol.st_size ? function_name(name) : "";
  frames.push_back(frame);
  return frames;
}

bool is_start_up(const snapshot::Frame& frame) {
  return frame.function == "_start" || file_name(frame.library).starts_with("libc.so");
}

}  // namespace

const snapshot::Stack& Symbolizer::frames_at(const CodeLocation& location) {
  if (const auto known = resolved_.find(location); known != resolved_.end()) return known->second;
  snapshot::Stack frames;
  // libdw takes over 100 KiB of stack to read a line table.
  run_on_large_stack([&] {
    const auto [module, is_new] = modules_.emplace(location.library, nullptr);
    if (is_new) module->second = open_module(*location.library);
    frames = look_up(module->second, location);
  });
  return resolved_.emplace(location, std::move(frames)).first->second;
}

snapshot::Stack Symbolizer::resolve(StackId stack) {
  const LockGuard guard(lock_);
  snapshot::Stack frames;
  for (const CodeLocation& location : depot_.locations(stack)) {
    const snapshot::Stack& more = frames_at(location);
    frames.insert(frames.end(), more.begin(), more.end());
    if (frames.back().function == "main") return frames;
  }
  // A stripped program's _start has no name, but the C library's start-up comes right before it.
  if (frames.size() > 2 && frames[frames.size() - 2].function == "__libc_start_main") frames.pop_back();
  while (frames.size() > 1 && is_start_up(frames.back())) frames.pop_back();
  return frames;
}

std::string Symbolizer::place(StackId stack) {
  const snapshot::Stack frames = resolve(stack);
  if (frames.empty()) return "an unknown place";
  // Callers tell apart the places that share one wrapper around the allocation.
  constexpr std::size_t most_frames = 3;
  const std::size_t first = first_user_frame(frames);
  std::string text = describe(frames[first]);
  for (std::size_t depth = first + 1; depth < std::min(frames.size(), first + most_frames); ++depth)
    text += " < " + describe(frames[depth]);
  return text;
}

std::string describe(const snapshot::Frame& frame) {
  const std::string where =
      frame.file.empty() ? fmt::format("{}+{:#x}", printable(file_name(frame.library)), frame.offset.value)
                         : fmt::format("{}:{}", printable(file_name(frame.file)), frame.line);
  return frame.function.empty() ? where : fmt::format("{} ({})", printable(frame.function), where);
}

}  // namespace zemem
