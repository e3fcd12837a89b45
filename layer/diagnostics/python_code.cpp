#include "diagnostics/python_code.hpp"

#include <bit>
#include <string_view>

#include "support/read_mostly_map.hpp"

namespace zemem {
namespace {

constexpr Bytes word = sizeof(Address);
constexpr Bytes instruction_size = 2;

template <typename Number = Address>
Number read(Address address) {
  return MemoryPeeker::read_directly<Number>(address);
}

bool has_type(Address object, std::string_view name, const PythonLayout& layout, MemoryPeeker& memory) {
  const Address type = memory.read(object + layout.header() - word);
  Address letter = memory.read(type + layout.header() + word);
  return std::ranges::all_of(name, [&](char expected) { return memory.read<char>(letter++) == expected; });
}

// The characters of a str, which are 1, 2 or 4 bytes wide.
struct Letters {
  std::string_view bytes;
  unsigned width = 1;
};

Letters letters_of(Address text, const PythonLayout& layout) {
  constexpr Bytes longest = 4096;
  const std::uint32_t state = read<std::uint32_t>(text + layout.header() + 2 * word) >> layout.text.kind_bit;
  const unsigned width = state & 7;
  // Only an instance of a subclass of str stores its characters outside the object.
  if (const bool is_compact = (state & 8) != 0; !is_compact || !std::has_single_bit(width)) return {"?"};
  const bool is_ascii = (state & 16) != 0;
  const Address first = text + (is_ascii ? layout.text.ascii_letters : layout.text.wide_letters);
  const Bytes count = std::min(read(text + layout.header()), longest);
  return {{static_cast<const char*>(pointer_to(first)), count * width}, width};
}

std::string to_utf8(Letters letters) {
  std::string text;
  for (std::size_t at = 0; at < letters.bytes.size(); at += letters.width) {
    std::uint32_t letter = 0;
    std::memcpy(&letter, &letters.bytes[at], letters.width);
    // Python keeps each byte of a file name that is not UTF-8 as one of these surrogates.
    if (letter < 0x80 || (letter >= 0xDC80 && letter <= 0xDCFF)) {
      text += static_cast<char>(letter);
      continue;
    }
    const unsigned followers = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
    text += static_cast<char>(0xFF80U >> followers | letter >> 6 * followers);
    for (unsigned left = followers; left-- > 0;)
      text += static_cast<char>(0x80 | (letter >> 6 * left & 0x3F));
  }
  return text;
}

// Python 3.10: pairs of a number of bytes of bytecode, and a signed step of the line.
std::uint32_t line_in_pairs(std::span<const std::uint8_t> table, std::uint32_t line, Bytes offset) {
  constexpr std::int8_t no_line = -128;
  Bytes end = 0;
  for (std::size_t at = 0; at + 1 < table.size(); at += 2) {
    const auto step = static_cast<std::int8_t>(table[at + 1]);
    if (step != no_line) line += step;
    end += table[at];
    if (offset < end) return step == no_line ? 0 : line;
  }
  return 0;
}

// Six bits to a byte, lowest first; the lowest bit of the whole is the sign.
std::uint32_t read_line_step(std::span<const std::uint8_t> bytes) {
  std::uint32_t number = 0;
  for (std::size_t at = 0; at < std::min<std::size_t>(bytes.size(), 6); ++at) {
    number |= (bytes[at] & 0x3FU) << 6 * at;
    if ((bytes[at] & 0x40) == 0) break;
  }
  return (number & 1) != 0 ? -(number >> 1) : number >> 1;
}

// Since 3.11: only the first byte of an entry has its top bit set. That byte has the entry's form, and the
// number of instructions that it covers.
std::uint32_t line_in_entries(std::span<const std::uint8_t> table, std::uint32_t line, Bytes instruction) {
  constexpr unsigned same_line = 10;  // the next two forms advance by one line and by two
  constexpr unsigned first_with_step = 13;
  constexpr unsigned no_line = 15;
  Bytes end = 0;
  for (std::size_t at = 0; at < table.size(); ++at) {
    if ((table[at] & 0x80) == 0) continue;
    const unsigned form = table[at] >> 3 & 15;
    if (form >= same_line && form < first_with_step) line += form - same_line;
    if (form >= first_with_step && form != no_line) line += read_line_step(table.subspan(at + 1));
    end += (table[at] & 7) + 1;
    if (instruction < end) return form == no_line ? 0 : line;
  }
  return 0;
}

}  // namespace

std::uint32_t line_in_python_table(std::span<const std::uint8_t> table, unsigned minor_version,
                                   std::uint32_t first_line, std::uint32_t instruction) {
  return minor_version == 10 ? line_in_pairs(table, first_line, instruction * instruction_size)
                             : line_in_entries(table, first_line, instruction);
}

bool PythonCode::fits_layout(MemoryPeeker& memory) const {
  const auto part_has_type = [&](unsigned offset, std::string_view name) {
    return has_type(memory.read(object_ + offset), name, layout_, memory);
  };
  return has_type(object_, "code", layout_, memory) && part_has_type(layout_.code.file, "str") &&
         part_has_type(layout_.code.name, "str") && part_has_type(layout_.code.line_table, "bytes");
}

Address PythonCode::type() const { return read(object_ + layout_.header() - word); }

std::optional<std::uint32_t> PythonCode::instruction_number(Address pointer,
                                                            std::uint32_t bytecode_copy) const {
  if (layout_.frames == PythonFrames::objects) return std::max(0, static_cast<std::int32_t>(pointer));
  // The array of copies starts with its length.
  const Address first = bytecode_copy == 0
                            ? object_ + layout_.code.bytecode
                            : read(read(object_ + layout_.code.bytecode_copies) + (1 + bytecode_copy) * word);
  if (pointer < first + read<std::uint32_t>(object_ + layout_.code.first_traceable) * instruction_size)
    return std::nullopt;
  return (pointer - first) / instruction_size;
}

std::span<const std::uint8_t> PythonCode::line_table() const {
  const Address bytes = read(object_ + layout_.code.line_table);
  // A bytes object has its length and its hash before its content.
  return {static_cast<const std::uint8_t*>(pointer_to(bytes + layout_.header() + 2 * word)),
          read(bytes + layout_.header())};
}

std::uint64_t PythonCode::fingerprint(std::uint32_t instruction) const {
  constexpr std::size_t most_table_bytes = 256;
  const std::span<const std::uint8_t> table = line_table();
  const std::hash<std::string_view> hash_text;
  std::uint64_t hash = mix_hash(0, object_);
  for (const std::uint64_t part :
       {std::uint64_t{instruction} << 32 | read<std::uint32_t>(object_ + layout_.code.first_line),
        table.size(), hash_text(letters_of(read(object_ + layout_.code.file), layout_).bytes),
        hash_text(letters_of(read(object_ + layout_.code.name), layout_).bytes),
        hash_text({reinterpret_cast<const char*>(table.data()), std::min(table.size(), most_table_bytes)})}) {
    hash = mix_hash(hash, part);
  }
  return hash;
}

SourceLocation PythonCode::location(std::uint32_t instruction) const {
  return {to_utf8(letters_of(read(object_ + layout_.code.name), layout_)),
          to_utf8(letters_of(read(object_ + layout_.code.file), layout_)),
          line_in_python_table(line_table(), layout_.minor_version,
                               read<std::uint32_t>(object_ + layout_.code.first_line), instruction)};
}

}  // namespace zemem
