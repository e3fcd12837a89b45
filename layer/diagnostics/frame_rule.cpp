// The format is that of DWARF 5, section 6.4, with the changes that the x86-64 psABI makes for .eh_frame.
#include "diagnostics/frame_rule.hpp"

#include <dwarf.h>

#include <array>
#include <cstring>
#include <optional>
#include <string_view>

namespace zemem {

struct UnwindBases {
  void* text;
  void* data;
  void* function;
};
// libgcc's search for the entry (FDE) that describes an address. No installed header declares it.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const std::uint8_t* _Unwind_Find_FDE(void* address, UnwindBases* bases);

namespace {

constexpr std::uint64_t rbp_register = 6;
constexpr std::uint64_t rsp_register = 7;
constexpr std::uint64_t return_register = 16;
constexpr std::int64_t word = 8;

// Reads one length-prefixed entry. Past its end it gives zeroes.
class EntryReader {
 public:
  explicit EntryReader(const std::uint8_t* entry) : next_(entry), end_(entry + sizeof(std::uint32_t)) {
    const auto length = fixed<std::uint32_t>();
    if (length != ~0U) end_ += length;
  }

  const std::uint8_t* position() const { return next_; }
  bool is_done() const { return next_ >= end_; }
  void skip(std::uint64_t bytes) { next_ += std::min<std::uint64_t>(bytes, end_ - next_); }

  template <typename Number = std::uint8_t>
  Number fixed() {
    Number number = 0;
    if (next_ + sizeof number <= end_) std::memcpy(&number, next_, sizeof number);
    skip(sizeof number);
    return number;
  }

  std::uint64_t unsigned_leb() { return leb(false); }
  std::int64_t signed_leb() { return static_cast<std::int64_t>(leb(true)); }

  std::string_view text() {
    const auto* start = reinterpret_cast<const char*>(next_);
    const std::size_t length = strnlen(start, end_ - next_);
    skip(length + 1);
    return {start, length};
  }

  void skip_pointer(std::uint8_t encoding) {
    switch (encoding & 7) {
      case DW_EH_PE_uleb128:
        return static_cast<void>(unsigned_leb());
      case DW_EH_PE_udata2:
        return skip(2);
      case DW_EH_PE_udata4:
        return skip(4);
      default:
        return skip(8);
    }
  }

 private:
  std::uint64_t leb(bool is_signed) {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64;) {
      const std::uint8_t byte = fixed();
      number |= std::uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      return is_signed && (byte & 0x40) != 0 && shift < 64 ? number | ~std::uint64_t{0} << shift : number;
    }
    return number;
  }

  const std::uint8_t* next_;
  const std::uint8_t* end_;
};

// Where the caller's value of a register is.
struct Saved {
  enum class Place : std::uint8_t { unchanged, undefined, at_cfa, at_rbp, elsewhere };
  Place place = Place::unchanged;
  std::int64_t offset = 0;
};

// One row of the table, with only the columns that a FrameRule needs.
struct Row {
  enum class Cfa : std::uint8_t { register_plus_offset, stored_near_rbp, other };
  Cfa cfa = Cfa::other;
  std::uint64_t cfa_register = 0;
  std::int64_t cfa_offset = 0;
  Saved rbp;
  Saved return_address;

  Saved* column(std::uint64_t number) {
    if (number == rsp_register) cfa = Cfa::other;
    return number == rbp_register ? &rbp : number == return_register ? &return_address : nullptr;
  }
};

// Runs the instructions that build the table, as far as the row of one address.
class RowFinder {
 public:
  RowFinder(std::uint64_t distance, std::uint64_t code_factor, std::int64_t data_factor)
      : distance_(distance), code_factor_(code_factor), data_factor_(data_factor) {}

  std::optional<Row> run(EntryReader common, EntryReader own) {
    if (!run(common)) return std::nullopt;
    initial_ = row_;
    return run(own) ? std::optional(row_) : std::nullopt;
  }

 private:
  bool run(EntryReader& in) {
    while (!in.is_done() && position_ <= distance_) {
      if (!step(in)) return false;
    }
    return true;
  }

  void save(std::uint64_t number, Saved saved) {
    if (Saved* column = row_.column(number)) *column = saved;
  }
  void restore(std::uint64_t number) {
    if (const Saved* column = initial_.column(number)) save(number, *column);
  }
  std::int64_t unsigned_offset(EntryReader& in) const {
    return static_cast<std::int64_t>(in.unsigned_leb()) * data_factor_;
  }

  // The offset in an expression that is "rbp + offset", followed by a dereference if one is asked for.
  static std::optional<std::int64_t> offset_from_rbp(EntryReader& in, bool dereferenced) {
    const std::uint64_t length = in.unsigned_leb();
    EntryReader expression = in;
    in.skip(length);
    if (expression.fixed() != DW_OP_breg6) return std::nullopt;
    const std::int64_t offset = expression.signed_leb();
    if (dereferenced && expression.fixed() != DW_OP_deref) return std::nullopt;
    return expression.position() == in.position() ? std::optional(offset) : std::nullopt;
  }

  bool step(EntryReader& in) {
    const std::uint8_t code = in.fixed();
    // Three instructions have their operand in the low six bits.
    const std::uint8_t operand = code & 0x3f;
    switch (code > 0x3f ? code - operand : code) {
      case DW_CFA_nop:
        return true;
      case DW_CFA_GNU_args_size:
        in.unsigned_leb();
        return true;
      case DW_CFA_advance_loc:
        position_ += operand * code_factor_;
        return true;
      case DW_CFA_advance_loc1:
        position_ += in.fixed() * code_factor_;
        return true;
      case DW_CFA_advance_loc2:
        position_ += in.fixed<std::uint16_t>() * code_factor_;
        return true;
      case DW_CFA_advance_loc4:
        position_ += in.fixed<std::uint32_t>() * code_factor_;
        return true;
      case DW_CFA_offset:
        save(operand, {Saved::Place::at_cfa, unsigned_offset(in)});
        return true;
      case DW_CFA_restore:
        restore(operand);
        return true;
      case DW_CFA_remember_state:
        if (depth_ == remembered_.size()) return false;
        remembered_[depth_++] = row_;
        return true;
      case DW_CFA_restore_state:
        if (depth_ == 0) return false;
        row_ = remembered_[--depth_];
        return true;
      case DW_CFA_def_cfa:
        row_.cfa = Row::Cfa::register_plus_offset;
        row_.cfa_register = in.unsigned_leb();
        [[fallthrough]];
      case DW_CFA_def_cfa_offset:
        row_.cfa_offset = static_cast<std::int64_t>(in.unsigned_leb());
        return true;
      case DW_CFA_def_cfa_register:
        row_.cfa_register = in.unsigned_leb();
        return row_.cfa == Row::Cfa::register_plus_offset;
      case DW_CFA_def_cfa_expression: {
        const auto offset = offset_from_rbp(in, true);
        row_.cfa = offset ? Row::Cfa::stored_near_rbp : Row::Cfa::other;
        row_.cfa_offset = offset.value_or(0);
        return true;
      }
      default:
        return step_for_register(code, in.unsigned_leb(), in);
    }
  }

  bool step_for_register(std::uint8_t code, std::uint64_t number, EntryReader& in) {
    using enum Saved::Place;
    switch (code) {
      case DW_CFA_offset_extended:
        save(number, {at_cfa, unsigned_offset(in)});
        return true;
      case DW_CFA_offset_extended_sf:
        save(number, {at_cfa, in.signed_leb() * data_factor_});
        return true;
      case DW_CFA_restore_extended:
        restore(number);
        return true;
      case DW_CFA_undefined:
        save(number, {undefined});
        return true;
      case DW_CFA_same_value:
        save(number, {unchanged});
        return true;
      case DW_CFA_register:
        in.unsigned_leb();
        save(number, {elsewhere});
        return true;
      case DW_CFA_expression:
        save(number, {offset_from_rbp(in, false) == 0 ? at_rbp : elsewhere});
        return true;
      default:
        return false;
    }
  }

  std::uint64_t distance_;  // of the address from the start of its function
  std::uint64_t code_factor_;
  std::int64_t data_factor_;
  std::uint64_t position_ = 0;
  Row row_;
  Row initial_;
  std::array<Row, 4> remembered_;
  std::size_t depth_ = 0;
};

std::optional<Row> find_row(const std::uint8_t* entry, std::uint64_t distance) {
  EntryReader own(entry);
  const std::uint8_t* link = own.position();
  // The common entry (CIE) has what the entries of many functions share.
  EntryReader common(link - own.fixed<std::uint32_t>());
  common.skip(sizeof(std::uint32_t));
  const std::uint8_t version = common.fixed();
  const std::string_view augmentation = common.text();
  const std::uint64_t code_factor = common.unsigned_leb();
  const std::int64_t data_factor = common.signed_leb();
  if ((version != 1 && version != 3) || common.fixed() != return_register || !augmentation.starts_with('z'))
    return std::nullopt;

  const std::uint64_t augmentation_size = common.unsigned_leb();
  EntryReader data = common;
  common.skip(augmentation_size);
  std::uint8_t address_encoding = DW_EH_PE_absptr;
  for (const char letter : augmentation.substr(1)) {
    if (letter != 'R' && letter != 'P' && letter != 'L') return std::nullopt;  // 'S' is a signal frame
    const std::uint8_t encoding = data.fixed();
    if (letter == 'R') address_encoding = encoding;
    if (letter == 'P') data.skip_pointer(encoding);
  }
  own.skip_pointer(address_encoding);  // the function's start
  own.skip_pointer(address_encoding);  // and its size
  own.skip(own.unsigned_leb());
  return RowFinder(distance, code_factor, data_factor).run(common, own);
}

FrameRule rule_from(const Row& row) {
  using enum Saved::Place;
  if (row.return_address.place == undefined) return {FrameRule::Kind::outermost};
  if (row.return_address.place != at_cfa || row.return_address.offset != -word) return {};

  FrameRule rule;
  std::int64_t offset = row.cfa_offset;
  if (row.cfa == Row::Cfa::stored_near_rbp && row.rbp.place == at_rbp) {
    rule.kind = FrameRule::Kind::realigned;
    offset = -offset;
  } else if (row.cfa == Row::Cfa::register_plus_offset &&
             (row.rbp.place == unchanged || (row.rbp.place == at_cfa && row.rbp.offset < 0))) {
    if (row.cfa_register == rsp_register) rule.kind = FrameRule::Kind::from_rsp;
    if (row.cfa_register == rbp_register) rule.kind = FrameRule::Kind::from_rbp;
  }
  rule.offset_words = offset / word;
  rule.saved_rbp_words = -row.rbp.offset / word;
  const bool fits = rule.offset_words * word == offset && rule.saved_rbp_words * word == -row.rbp.offset;
  return fits ? rule : FrameRule{};
}

}  // namespace

FrameRule find_frame_rule(Address instruction) {
#ifndef __x86_64__
  return {};
#endif
  UnwindBases bases{};
  const std::uint8_t* entry = _Unwind_Find_FDE(pointer_to(instruction), &bases);
  if (entry == nullptr) return {FrameRule::Kind::undescribed};
  const std::optional<Row> row = find_row(entry, instruction - address_of(bases.function));
  return row ? rule_from(*row) : FrameRule{};
}

}  // namespace zemem
