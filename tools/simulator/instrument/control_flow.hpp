// The graph of a function's blocks: their order, dominators and loops.
#pragma once

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

// Drops the blocks that cannot be reached, gives two blocks at most one edge, and sorts them so that
//  - each branch goes to a later block, unless it starts the next round of a loop, and
//  - the blocks of a loop stand together.
// The passes rely on that order, and so each pass that adds blocks ends with this.
void sort_blocks(Module& module, Function& function);

// Blocks are named by their index in the sorted function.
class ControlFlow {
 public:
  explicit ControlFlow(const Function& function);

  std::size_t index_of(Id label) const;
  std::size_t size() const { return successors.size(); }
  // For each block but the first, the closest one that all paths to it lead through.
  std::vector<std::size_t> dominators() const;
  // For each block, the first blocks of the loops that it is in, outermost first.
  std::vector<std::vector<std::size_t>> loops() const;

  std::vector<std::vector<std::size_t>> successors;
  std::vector<std::vector<std::size_t>> predecessors;

 private:
  std::unordered_map<Id, std::size_t> indices_;
};

}  // namespace zemem::sim::ir
