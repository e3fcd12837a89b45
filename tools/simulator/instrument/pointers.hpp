// What can be known of a kernel's pointers before it runs.
#pragma once

#include <unordered_set>

#include "simulator/instrument/builder.hpp"

namespace zemem::sim::ir {

// A pointer is base + constant + the sum of index * stride.
struct PointerStep {
  struct Term {
    Id index;
    Bytes stride;
  };

  Id base = 0;
  std::uint64_t constant = 0;  // wraps, and so may stand for a negative number
  std::vector<Term> terms;
};

// For a cast or an access chain.
std::optional<PointerStep> step_of(const Definitions& definitions, const Instruction& pointer);
// The furthest pointer from which this one is a constant number of bytes away. It has no terms.
PointerStep fixed_part_of(const Definitions& definitions, Id pointer);

// A root is a pointer that the function did not compute from another: a parameter, a variable, a constant, or
// one that it has loaded or made from a number.
class PointerRoots {
 public:
  // Stands for all roots, where there are too many to list.
  static constexpr Id any = 0;

  PointerRoots(const Definitions& definitions, const Function& function);

  // Those that the pointer may have been computed from.
  std::vector<Id> of(Id pointer) const;
  // The pointers that it is computed from directly. None for a root.
  std::vector<Id> sources_of(const Instruction& instruction) const;
  // Whether a pointer to it is stored, passed on or made a number, and so may come back as another root.
  bool escapes(Id root) const { return escaped_.contains(root) || escaped_.contains(any); }
  bool may_be_written(Id root) const {
    return escapes(root) || written_.contains(root) || written_.contains(any);
  }

 private:
  void note_uses(const Instruction& instruction);

  const Definitions& definitions_;
  std::unordered_map<Id, std::vector<Id>> roots_;  // of the pointers that are none themselves
  std::unordered_set<Id> escaped_, written_;
};

}  // namespace zemem::sim::ir
