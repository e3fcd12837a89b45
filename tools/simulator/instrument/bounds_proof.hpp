// Proves that one launch of a kernel stays in bounds, from the ranges of its ids and arguments. Such a launch
// can run without its checks, which cost most in just those kernels whose indices are simple enough for a
// proof.
#pragma once

#include "simulator/instrument/provenance.hpp"
#include "simulator/instrument/ranges.hpp"

namespace zemem::sim {

class BoundsProof {
 public:
  // The module's only entry point has been made one function. Throws BuildFailure.
  explicit BoundsProof(ir::Module flattened);
  BoundsProof(const BoundsProof&) = delete;

  // Whether no check of the bounds pass could fail. False means only that there is no proof.
  bool holds(const Launch& launch, FunctionRef<ArgumentFacts(ArgumentPointer)> facts_of) const;

 private:
  struct Goal {
    ir::MemoryAccess access;
    std::size_t block, object;
    std::int64_t constant;
    std::vector<ir::PointerStep::Term> terms;
  };

  bool add_goal(const ir::Provenance& provenance, ir::MemoryAccess access, std::size_t block);

  ir::Module module_;
  ir::Function& kernel_;
  const ir::Definitions definitions_;
  const ir::BranchFacts branches_;
  BoundsPlan plan_;
  std::vector<Goal> goals_;
  bool is_possible_ = true;
};

}  // namespace zemem::sim
