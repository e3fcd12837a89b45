// The way of freed memory back: to a slab, to a cache, through the quarantine, or to the driver.
#pragma once

#include "base/host_readable.hpp"
#include "intercept/layer.hpp"

namespace zemem {

// Whether the whole allocation is as good as a new one. That starts on the host; one that work has moved to
// the device would fail in read(2) and write(2).
inline bool is_reusable(const Driver& driver, const Block& block) {
  return block.source == Source::reusable && !block.is_exported && !block.is_advised && !block.is_orphaned &&
         !block.overlaps && !driver.ledger.is_inherited(block) &&
         (!layer().submissions.any_since(block.allocated_during) || is_host_readable(block.extent.base));
}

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
