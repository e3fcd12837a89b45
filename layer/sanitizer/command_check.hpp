// Checks the memory that one command names, as it is appended to a list.
#pragma once

#include <vector>

#include "heap/tracker.hpp"
#include "sanitizer/list_history.hpp"
#include "sanitizer/region.hpp"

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
  // `history` is null where none is kept.
  CommandCheck(std::string_view function, Tracker& tracker, Diagnostics& diagnostics, ListHistory* history)
      : function_(function), tracker_(tracker), diagnostics_(diagnostics), history_(history) {}

  void touch(Access access, Range range) { touch(access, range, range.base); }
  // `pointer` is what the program passed; the range may start after it.
  void touch(Access access, Range range, Address pointer);
  void copy(Range to, Range from);
  void copy(const Region& to, Address to_pointer, const Region& from, Address from_pointer);
  void pass(const PointerArgument& argument);

  bool is_refused() const { return is_refused_; }
  // Once the driver has taken the command.
  void record();

 private:
  void remember(const PointerArgument& target, Role role);
  void complain(Access access, Range range, const Block& block);
  void report_overlap(Range to, Range from);

  std::string_view function_;
  Tracker& tracker_;
  Diagnostics& diagnostics_;
  ListHistory* history_;
  bool is_refused_ = false;
  bool stays_inside_ = true;
  std::vector<Reference> references_;
};

}  // namespace zemem
