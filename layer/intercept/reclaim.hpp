// The way of freed memory back: to a slab, to a cache, through the quarantine, or to the driver.
#pragma once

#include "intercept/layer.hpp"
#include "support/host_readable.hpp"

namespace zemem {

// New shared memory is on the host. What work has moved to the device would fail in read(2) and write(2).
inline bool is_still_on_host(Address base, Submissions::Mark on_host_during) {
  return !layer().submissions.any_since(on_host_during) || is_host_readable(base);
}

// Whether the whole allocation is as good as a new one.
inline bool is_reusable(const Driver& driver, const Block& block) {
  return block.source == Source::reusable && !block.is_exported && !block.is_advised && !block.is_orphaned &&
         !block.overlaps && !driver.ledger.is_inherited(block) &&
         is_still_on_host(block.extent.base, block.allocated_during);
}

inline WholeCache::Entry cache_entry(const Block& block) {
  return {block.key, block.extent, block.allocated_during};
}

// A cached allocation that is as good as a new one. The caller holds no lock.
std::optional<Range> take_cached(Driver& driver, const PoolKey& key, Bytes capacity, Bytes alignment);

// `living` is a context of the driver that is not destroyed, or null to use the memory's own.

// For a slot whose word is marked freed.
void return_slot(Driver& driver, Address slot, ze_context_handle_t living);
// For a block that was claimed. If the driver refuses, the block is still in the ledger.
ze_result_t dispose(Driver& driver, const Block& block, ze_context_handle_t living, FreePolicy policy);

// These need the driver's reclaim lock.
// Brings the quarantine and the whole-allocation cache back within their bounds.
void shed_excess(Driver& driver);
// Lets go of every freed block of this context, or of all for null.
void let_go(Driver& driver, ze_context_handle_t context);
// Looks for writes after free, and keeps the blocks.
void check_quarantine(Driver& driver);
void check_live_red_zones(Driver& driver, ze_context_handle_t context, std::string_view occasion);

// Gives all idle memory of every driver back. The caller holds no lock.
void release_idle_memory();

}  // namespace zemem
