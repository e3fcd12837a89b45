// Answers "what is at this address?" for one driver, from its slabs and its ledger.
#pragma once

#include <optional>

#include "check/ledger.hpp"
#include "pool/slab_store.hpp"

namespace zemem {

class BlockFinder {
 public:
  // `records_all`: pooled blocks are in the ledger too.
  BlockFinder(SlabStore& slabs, Ledger& ledger, bool records_all)
      : slabs_(slabs), ledger_(ledger), records_all_(records_all) {}

  // Nothing if the layer holds no memory there.
  std::optional<BlockView> find(Address address) const {
    if (ledger_.has_aliases()) {
      if (auto alias = ledger_.find_alias(address); alias && alias->range.base == address) return alias;
    }
    Slab* slab = slabs_.find(address);
    if (slab == nullptr || records_all_) {
      if (auto recorded = ledger_.find(address)) return recorded;
    }
    return slab != nullptr ? view_in(*slab, address) : ledger_.find_alias(address);
  }

  // The quick answer for a sound range: it is within a live block, or starts in no memory of the layer's.
  bool is_plainly_sound(Range range) const {
    Slab* slab = slabs_.find(range.base);
    if (slab == nullptr) return ledger_.allows(range);
    const SlotView slot = slab->view(range.base);
    const BlockState state = slot.word != nullptr ? slot.word->load() : BlockState{};
    return !records_all_ && state.is_live() && Range{slot.range.base, state.size()}.covers(range);
  }

  // The live block that the program knows at this address.
  std::optional<BlockView> find_live(Address address) const {
    const auto block = find(address);
    return block && block->holds(address) ? block : std::nullopt;
  }

  // Whether some other live range, which shares the block's addresses, covers this one.
  bool is_covered_otherwise(Range range) const {
    const auto covers = [&](const std::optional<BlockView>& block) {
      return block && block->life == Life::live && block->range.covers(range);
    };
    if (!ledger_.has_aliases()) return false;
    Slab* slab = slabs_.find(range.base);
    return covers(ledger_.find_alias(range.base)) || covers(ledger_.find(range.base)) ||
           (slab != nullptr && covers(view_in(*slab, range.base)));
  }

 private:
  static BlockView view_in(Slab& slab, Address address) {
    const SlotView slot = slab.view(address);
    const BlockState state = slot.word != nullptr ? slot.word->load() : BlockState{};
    const Pool& pool = *slab.pool.get();
    BlockView block{.range = {slot.range.base, 0},
                    .extent = slot.range,
                    .owner = pool.owner(),
                    .context = pool.key().context,
                    .source = Source::slab,
                    .life = slot.was_used ? Life::freed : Life::unused,
                    .is_recorded = false};
    if (state.is_live() || state.is_freed()) {
      block.range.size = state.size();
      block.life = state.is_live() ? Life::live : Life::freed;
      block.has_extras = state.is_live() && !state.is_plain();
    }
    return block;
  }

  SlabStore& slabs_;
  Ledger& ledger_;
  bool records_all_;
};

}  // namespace zemem
