#include "telemetry/heap_profile.hpp"

#include <algorithm>

namespace zemem {

void HeapProfile::add(Heap& heap, FunctionRef<bool(Owner)> counts) {
  heap.for_each(nullptr, [&](const Block& block) {
    if (block.state != BlockState::live || block.is_import || !counts(block.owner)) return;
    const bool sampled = block.allocated_at == StackId::none;
    const Segment& segment = block.slab != nullptr ? block.slab->segment : block.large->segment;
    const StackId stack = sampled ? segment.stack : block.allocated_at;
    Holder& holder = holders_[{stack, sampled}];
    holder = {stack, sampled, holder.bytes + block.range.size, holder.blocks + 1};
  });
}

std::vector<Holder> HeapProfile::largest_first() const {
  std::vector<Holder> holders;
  holders.reserve(holders_.size());
  for (const auto& [place, holder] : holders_) holders.push_back(holder);
  std::ranges::stable_sort(holders, std::greater{}, &Holder::bytes);
  return holders;
}

}  // namespace zemem
