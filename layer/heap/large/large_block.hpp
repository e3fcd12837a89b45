// The record of a block that has a segment to itself.
#pragma once

#include "heap/block.hpp"
#include "support/intrusive_list.hpp"

namespace zemem {

// Recycled and never destroyed, so that a lookup without a lock may read the atomic members of a stale one.
struct LargeBlock {
  SlotMetadata metadata;
  RelaxedAtomic<Address> base;  // of the block, which may start after its segment does
  RelaxedAtomic<Bytes> size;
  RelaxedAtomic<StackId> allocated_at;
  RelaxedAtomic<Ticket> born;
  RelaxedAtomic<Tenure> tenure;
  RelaxedAtomic<bool> is_resident;  // on its own device; that lasts while the segment does

  // Not changed while the Tracker has the record.
  Segment segment;
  PoolKey key;                // only where it is cacheable
  bool is_cacheable = false;  // any request with that key could have got this segment
  bool is_alias = false;

  // The rest belongs to whoever has claimed the block, or to the cache.
  Bytes slack = 0;  // the part of the segment that counts against the overhead allowance
  WorkMark work_at_free;
  FreePolicy policy_at_free = FreePolicy::plain;
  std::uint32_t cached_in = 0;  // the cache's epoch
  ListLinks<LargeBlock> in_bin;
  ListLinks<LargeBlock> in_age_order;
  ListLinks<LargeBlock> in_context;

  Block view() {
    const bool is_live = metadata.load().is_live();
    return {.range = {base.get(), size.get()},
            .extent = segment.guarded ? segment.guarded->accessible : segment.range,
            .segment = segment.allocation(),
            .owner = segment.owner,
            .context = segment.context,
            .state = is_live ? BlockState::live : BlockState::freed,
            .tenure = tenure.get(),
            .is_import = segment.is_import,
            .is_alias = is_alias,
            .is_guarded = segment.guarded.has_value(),
            .allocated_at = allocated_at.get(),
            .born = born.get(),
            .metadata = &metadata,
            .large = this};
  }
};

}  // namespace zemem
