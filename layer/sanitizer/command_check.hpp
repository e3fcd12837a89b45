// Checks the memory that one command names, as it is appended to a list.
#pragma once

#include <vector>

#include "heap/tracker.hpp"
#include "sanitizer/in_flight.hpp"
#include "sanitizer/region.hpp"
#include "sanitizer/virtual_ranges.hpp"

namespace zemem {

enum class Access : std::uint8_t { read, write };

// A kernel argument with the size of a pointer, and the block that it pointed into when it was set.
struct PointerArgument {
  Address value = 0;
  Block block;
  std::shared_ptr<LifetimeToken> token;
};

// The live block around the address, with a token that will tell of its free. No token if there is no such
// block.
PointerArgument follow(Address address, Tracker& tracker);

class CommandCheck {
 public:
  // What is checked beyond the ranges. Each pointer is null where there is no need for it.
  struct Scope {
    ListHistory* history = nullptr;
    ze_context_handle_t context = nullptr;  // the list's
    VirtualRanges* virtual_ranges = nullptr;
    bool collects_blocks = false;

    bool needs_look_up() const {
      return history != nullptr || context != nullptr || virtual_ranges != nullptr || collects_blocks;
    }
  };

  CommandCheck(std::string_view function, Tracker& tracker, Diagnostics& diagnostics, const Scope& scope)
      : function_(function), tracker_(tracker), diagnostics_(diagnostics), scope_(scope) {}

  // For a command that names a second context, whose memory it may then use too.
  void allow(ze_context_handle_t context) { other_context_ = context; }
  void touch(Access access, Range range) { touch(access, range, range.base); }
  // `pointer` is what the program passed; the range may start after it.
  void touch(Access access, Range range, Address pointer);
  void copy(Range to, Range from);
  void copy(const Region& to, Address to_pointer, const Region& from, Address from_pointer);
  void pass(const PointerArgument& argument);

  bool is_refused() const { return is_refused_; }
  std::span<const NamedBlock> blocks() const { return blocks_; }
  // Where the latest two ranges start.
  std::array<Address, 2> operands() const { return operands_; }
  // Once the driver has taken the command.
  void record();

 private:
  void remember(const PointerArgument& target, Role role);
  void use(const Block& block, Role role);
  void check_mapped(Access access, Range range);
  void complain(Access access, Range range, const Block& block);
  void report_overlap(Range to, Range from);

  std::string_view function_;
  Tracker& tracker_;
  Diagnostics& diagnostics_;
  const Scope scope_;
  ze_context_handle_t other_context_ = nullptr;
  std::array<Address, 2> operands_{};
  std::vector<NamedBlock> blocks_;
  bool is_refused_ = false;
  bool stays_inside_ = true;
  std::vector<Reference> references_;
};

}  // namespace zemem
