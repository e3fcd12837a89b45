#include "simulator/kernels/native_binary.hpp"

#include <elf.h>

#include "simulator/instrument/build_failure.hpp"
#include "simulator/kernels/records.hpp"
#include "simulator/refusals.hpp"

namespace zemem::sim {
namespace {

// The contents are this mark, and then each input's flags and SPIR-V as records.
constexpr std::string_view native_mark = "zemem simulator module 1\n";

// oneDNN reads the GPU's architecture from a binary, and throws unless that is an ELF file with a section of
// this type. So the contents are the last section of such a file, which names no machine.
constexpr Elf64_Word ze_info_type = 0xff000011;

struct ElfFrame {
  Elf64_Ehdr header;
  std::array<Elf64_Shdr, 4> sections;
  std::array<char, 32> names{"\0.shstrtab\0.ze_info\0.zemem"};
};

ElfFrame elf_frame(std::size_t contents_size) {
  const auto section = [](Elf64_Word name, Elf64_Word type, Elf64_Off offset, Elf64_Xword size) {
    return Elf64_Shdr{.sh_name = name, .sh_type = type, .sh_offset = offset, .sh_size = size};
  };
  return {{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
           .e_type = ET_REL,
           .e_machine = EM_NONE,
           .e_version = EV_CURRENT,
           .e_shoff = offsetof(ElfFrame, sections),
           .e_ehsize = sizeof(Elf64_Ehdr),
           .e_shentsize = sizeof(Elf64_Shdr),
           .e_shnum = std::tuple_size_v<decltype(ElfFrame::sections)>,
           .e_shstrndx = 1},
          {Elf64_Shdr{}, section(1, SHT_STRTAB, offsetof(ElfFrame, names), sizeof ElfFrame::names),
           section(11, ze_info_type, sizeof(ElfFrame), 0),
           section(20, SHT_PROGBITS, sizeof(ElfFrame), contents_size)}};
}

// What follows the mark. The binaries of earlier releases have no frame.
std::optional<std::string_view> records_of(std::string_view binary) {
  if (binary.starts_with(ELFMAG)) binary.remove_prefix(std::min(sizeof(ElfFrame), binary.size()));
  return binary.starts_with(native_mark) ? std::optional(binary.substr(native_mark.size())) : std::nullopt;
}

}  // namespace

std::string pack_native_binary(std::span<const ModuleInput> inputs) {
  std::string contents(native_mark);
  for (const ModuleInput& input : inputs) {
    append_record(contents, input.flags);
    append_record(contents, input.bytes);
  }
  const ElfFrame frame = elf_frame(contents.size());
  return std::string(reinterpret_cast<const char*>(&frame), sizeof frame) + contents;
}

// For a module with only the built-in kernels it is the build flags, a line for each input.
std::string native_binary(const Module& module) {
  if (module.program) return pack_native_binary(module.inputs);
  std::string flags;
  for (const ModuleInput& input : module.inputs)
    flags += (&input == module.inputs.data() ? "" : "\n") + input.flags;
  return flags;
}

std::optional<std::vector<ModuleInput>> unpack_native_binary(std::string_view binary) {
  const auto whole = records_of(binary);
  const auto records = whole ? split_records(*whole) : std::nullopt;
  if (!records || records->empty() || records->size() % 2 != 0) return std::nullopt;
  std::vector<ModuleInput> inputs;
  for (std::size_t index = 0; index < records->size(); index += 2) {
    inputs.push_back({std::string((*records)[index + 1]), std::string((*records)[index])});
  }
  return inputs;
}

std::vector<ModuleInput> native_inputs(std::string_view binary) {
  if (auto inputs = unpack_native_binary(binary)) return std::move(*inputs);
  if (records_of(binary)) throw BuildFailure("The native binary is cut short.");
  if (!binary.starts_with(ELFMAG) && !binary.starts_with("!<arch>")) return {{"", std::string(binary)}};
  explain_native_binary();
  throw BuildFailure(
      "The simulator cannot run a GPU's native binary. Build the program for SPIR-V (spir64).");
}

}  // namespace zemem::sim
