// How the taint of a value that was read from unset bytes passes through a kernel. A taint means that the
// whole value is garbage. An instruction that may keep a good part of it, or that is not known, gives a clean
// result.
#pragma once

#include <unordered_set>

#include "simulator/instrument/builder.hpp"

namespace zemem::sim::ir {

struct TaintRule {
  enum class Kind : std::uint8_t {
    none,
    copies,     // the result is one of the inputs, or some of its bits
    shuffles,   // the result is another work item's input
    computes,   // one tainted input is enough
    masks,      // as `computes`, but a clean input of 0 gives a clean result
    saturates,  // as `computes`, but a clean input that is true gives a clean result
    merges,     // it may put fields together, so all inputs must be tainted
  };

  Kind kind = Kind::none;
  Words inputs;
};

TaintRule taint_rule_of(const Definitions& definitions, const Instruction& instruction);

// The operands whose taint is a finding at once: a branch's condition, an address, the value of an atomic and
// that of a reduction.
Words deciding_operands_of(const Definitions& definitions, const Instruction& instruction);
// The value that it writes to memory, if its taint counts, or 0.
Id stored_value_of(const Definitions& definitions, const Instruction& instruction);

// The loads among these whose value goes only into choices that may drop it.
std::unordered_set<Id> loads_that_may_be_dropped(const Definitions& definitions, const Function& kernel,
                                                 const Words& loads);

class TaintFlow {
 public:
  // `sources` are the results of the loads that may read unset bytes.
  TaintFlow(const Definitions& definitions, const Function& kernel, std::unordered_set<Id> sources);

  // Whether it may be tainted, and something depends on that.
  bool needs_taint(Id value) const { return needed_.contains(value); }
  // Whether a tainted value may have been computed with, and not only copied.
  bool is_computed(Id value) const { return computed_.contains(value); }

 private:
  std::unordered_set<Id> needed_, computed_;
};

}  // namespace zemem::sim::ir
