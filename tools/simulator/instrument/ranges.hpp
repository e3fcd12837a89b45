// The least and the greatest value that a number of a kernel can have in one launch.
#pragma once

#include "simulator/instrument/control_flow.hpp"
#include "simulator/instrument/pointers.hpp"
#include "simulator/work/command.hpp"

namespace zemem::sim::ir {

// Wide enough for the product of two 64-bit numbers.
__extension__ using Wide = __int128;

// A number counts as signed. Where nothing is known, the range is that of its whole type.
struct ValueRange {
  Wide least = 0, greatest = 0;

  bool covers(const ValueRange& other) const { return least <= other.least && other.greatest <= greatest; }
};

// What holds whenever a block runs, because of the branches that lead to it.
class BranchFacts {
 public:
  struct Fact {
    Id left, right;
    enum class Relation : std::uint8_t { less, at_most, equal, unequal } relation;
    bool is_unsigned;
    std::size_t block;  // that ends with the branch
  };

  BranchFacts(const Definitions& definitions, const Function& function);

  const std::vector<Fact>& in(std::size_t block) const { return facts_[block]; }
  std::vector<Fact> on_edge(std::size_t from, Id to) const;

  std::size_t block_of_phi(Id phi) const { return phi_blocks_.at(phi); }

  const ControlFlow flow;

 private:
  void add(std::vector<Fact>& facts, Id condition, bool is_true, std::size_t block) const;

  const Definitions& definitions_;
  const Function& function_;
  std::vector<std::vector<Fact>> facts_;
  std::unordered_map<Id, std::size_t> phi_blocks_;
};

class LaunchRanges {
 public:
  using Facts = std::span<const BranchFacts::Fact>;

  // The kernel must not write to the parameters that it gets by value.
  LaunchRanges(const Definitions& definitions, const Function& kernel, const BranchFacts& branches,
               const Launch& launch)
      : definitions_(definitions), kernel_(kernel), branches_(branches), launch_(launch) {}

  ValueRange of(Id value, Facts facts);

 private:
  ValueRange whole_type(Id value) const;
  ValueRange computed(const Instruction& in, Facts facts);
  ValueRange arithmetic(const Instruction& in, Facts facts);
  ValueRange of_phi(const Instruction& phi);
  std::optional<ValueRange> from_launch(Id source, Bytes offset, Bytes size) const;
  void narrow(ValueRange& range, Id value, const BranchFacts::Fact& fact);

  const Definitions& definitions_;
  const Function& kernel_;
  const BranchFacts& branches_;
  const Launch& launch_;
  std::map<Id, ValueRange> assumed_;  // for the phis that are being looked at
  // Bound the time and the stack for a kernel of any shape. Beyond them nothing is known.
  int steps_left_ = 20'000, depth_left_ = 200;
};

}  // namespace zemem::sim::ir
