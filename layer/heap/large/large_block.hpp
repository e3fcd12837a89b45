// The record of a block that has a segment to itself.
#pragma once

#include "heap/block.hpp"
#include "support/intrusive_list.hpp"

namespace zemem {

// Records are recycled and never destroyed, so a lookup without a lock may read the atomic members of a stale
// one. The members that the fast paths use come first.
struct LargeBlock {
  SlotMetadata metadata;
  RelaxedAtomic<Address> base;  // of the block, which may start after its segment does
  RelaxedAtomic<Bytes> size;
  RelaxedAtomic<Ticket> born;
  RelaxedAtomic<std::uint64_t> thread_cache;  // the id of the ThreadLargeCache that may take it back, or 0
  RelaxedAtomic<StackId> allocated_at;
  RelaxedAtomic<ContextState> context_state;
  RelaxedAtomic<bool> is_resident;  // on its own device; that lasts while the segment does
  std::atomic<LargeBlock*> next_in_index{nullptr};

  // These belong to the thread that is allocating or freeing the block, or to the cache that has it.
  LargeBlock* next_in_thread = nullptr;
  Bytes slack = 0;  // what the overhead allowance is charged for it: at least the unused part of the segment
  WorkMark work_at_free;
  FreePolicy policy_at_free = FreePolicy::plain;
  std::uint32_t cached_in = 0;  // the shared cache's epoch

  // These do not change while the Tracker has the record.
  Segment segment;
  PoolKey key;                // set only if it is cacheable
  bool is_cacheable = false;  // any request with that key could have got this segment
  bool is_alias = false;

  ListLinks<LargeBlock> in_bin;
  ListLinks<LargeBlock> in_age_order;
  ListLinks<LargeBlock> in_context;

  // Makes a cached block live for a new request.
  void hand_out(Bytes requested, Ticket latest) {
    size.set(requested);
    born.set(latest);
    metadata.store(SlotState::live(0));
  }
  // Before a freed block goes into a cache. A blocking free has done its waiting by now.
  void note_free(WorkMark work, FreePolicy policy) {
    work_at_free = work;
    policy_at_free = policy == FreePolicy::deferred ? policy : FreePolicy::plain;
  }

  Block view() {
    const bool is_live = metadata.load().is_live();
    return {.range = {base.get(), size.get()},
            .extent = segment.guarded ? segment.guarded->accessible : segment.range,
            .segment = segment.allocation(),
            .owner = segment.owner,
            .context = segment.context,
            .state = is_live ? BlockState::live : BlockState::freed,
            .context_state = context_state.get(),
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
