// Checks the memory that one command names, as it is appended to a list, and finds the blocks that it is in.
#pragma once

#include <vector>

#include "sanitizer/carved_blocks.hpp"
#include "sanitizer/checked_blocks.hpp"
#include "sanitizer/list_history.hpp"
#include "sanitizer/region.hpp"
#include "sanitizer/virtual_ranges.hpp"

namespace zemem {

enum class Access : std::uint8_t { read, write };

class CommandCheck {
 public:
  // What is checked beyond the ranges. Each pointer is null where there is no need for it.
  struct Scope {
    ListHistory* history = nullptr;
    ze_context_handle_t context = nullptr;  // the list's
    VirtualRanges* virtual_ranges = nullptr;
    CheckedBlocks* followed = nullptr;  // always there with a history
    CarvedBlocks* carved = nullptr;
    ze_context_handle_t transfers_in = nullptr;  // the list's context, if the order is checked

    bool needs_look_up() const {
      return history != nullptr || context != nullptr || virtual_ranges != nullptr || carved != nullptr ||
             transfers_in != nullptr;
    }
  };

  // Adds the memory that the command uses to `memory`.
  CommandCheck(std::string_view function, Heap& heap, const Progress& progress, Diagnostics& diagnostics,
               const Scope& scope, MemoryUse& memory)
      : function_(function),
        heap_(heap),
        progress_(progress),
        diagnostics_(diagnostics),
        scope_(scope),
        memory_(memory) {
    diagnostics.labels.read_written_headers();
  }

  // For a command that names a second context, whose memory it may then use too.
  void allow(ze_context_handle_t context) { other_context_ = context; }
  // It touches all of these bytes.
  void touch(Access access, Range range) {
    touch(access, range, range.base);
    add_transfer(access, range);
  }
  // It touches some of them. `pointer` is what the program passed; the range may start after it.
  void touch(Access access, Range range, Address pointer);
  void copy(Range to, Range from);
  void copy(const Region& to, Address to_pointer, const Region& from, Address from_pointer);
  // For a kernel: that it is one, an argument with the size of a pointer, and any other argument.
  void set_launch_tag(std::uint64_t tag) { memory_.launch = tag; }
  void launch(IndirectAccess indirect) { memory_.widen(Reach::kernel, indirect); }
  void pass(std::uint32_t index, const PointerArgument& argument);
  void pass_bytes(std::uint32_t index, std::span<const std::byte> argument);
  void pass_unknown_arguments() { memory_.widen(Reach::unknown, all_indirect_access); }

  bool is_refused() const { return is_refused_; }
  // Where the latest two ranges start.
  std::array<Address, 2> operands() const { return operands_; }
  // Once the driver has taken the command.
  void record();

 private:
  void add_transfer(Access access, Range range);
  void remember(const PointerArgument& target, Role role);
  void name(Heap::Home home, Role role);
  void may_use(Address address);
  void use(const Block& block, Role role);
  void check_mapped(Access access, Range range);
  void check_carved(Access access, Range range, const Block& outer);
  void complain(Access access, Range range, const Block& block);
  void report_overlap(Range to, Range from);

  std::string_view function_;
  Heap& heap_;
  const Progress& progress_;
  Diagnostics& diagnostics_;
  const Scope scope_;
  MemoryUse& memory_;
  ze_context_handle_t other_context_ = nullptr;
  std::array<Address, 2> operands_{};
  std::uint32_t argument_ = NamedBlock::no_argument;  // the one that is being passed
  bool is_copy_ = false;
  bool is_refused_ = false;
  bool stays_inside_ = true;
  std::vector<Reference> references_;
};

}  // namespace zemem
