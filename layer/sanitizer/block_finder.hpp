// Tells a kernel that checks its bounds which block a pointer belongs to.
#pragma once

#include "sanitizer/carved_blocks.hpp"

namespace zemem {

class BlockFinder {
 public:
  BlockFinder(Heap& heap, CarvedBlocks& carved) : heap_(heap), carved_(carved) { forget_answers(); }

  // As guards::Observer::find_block describes. Each thread remembers its latest answers.
  std::optional<guards::FoundBlock> find(Address pointer);

  void set_running(guards::Epochs epochs);
  // For when an address may have got a new block.
  void forget_answers();

 private:
  std::optional<Block> find_outer(Address pointer);

  Heap& heap_;
  CarvedBlocks& carved_;
  std::atomic<std::uint64_t> version_{0};  // no two finders ever have the same
  std::atomic<guards::Epoch> oldest_{guards::Epochs{}.oldest};
  std::atomic<guards::Epoch> newest_{guards::Epochs{}.newest};
};

}  // namespace zemem
