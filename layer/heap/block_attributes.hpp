// The side table: whatever is kept for only some blocks. A bit in a block's metadata says that it has an
// entry, and sends its free past the fast paths.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "api/newer_api.hpp"
#include "heap/block.hpp"
#include "support/spare_node.hpp"

namespace zemem {

struct BlockAttributes {
  StackId allocated_at = StackId::none;  // of a block in a slab; a large block's record has its own
  StackId freed_at = StackId::none;
  BlockSample sample;
  bool is_exported = false;
  bool is_closed = false;
  // The driver keeps these two with a block's own segment, so that a new owner must not get it.
  bool is_advised = false;
  bool has_callback_in_driver = false;
  Ticket born = 0;  // of a block in a slab, if its id has taken that place in the metadata

  // What the driver would keep for a whole allocation, kept here for each block.
  std::vector<const Device*> resident_on;  // besides its own device, which has a bit in the metadata
  std::optional<newer::FreeCallbackDesc> free_callback;
  std::optional<std::uint32_t> atomic_access;
};

class AttributeTable {
 public:
  // Calls change(BlockAttributes&) under the lock, on a new entry if need be. False if the block is not live.
  template <typename Change>
  bool update(const Block& block, Change change) {
    const LockGuard guard(lock_);
    Entries::node_type spare = spare_.take();
    const bool is_live =
        block.metadata->update_if_live([](SlotState live) { return live.with_attributes(); }).is_live();
    if (is_live) {
      spare.key() = block.metadata;
      auto added = entries_.insert(std::move(spare));
      spare = std::move(added.node);
      change(added.position->second);
    }
    if (spare) spare_.keep(std::move(spare));
    return is_live;
  }

  // Calls visit(BlockAttributes&) under the lock, if the block has any. It may be freed.
  template <typename Visit>
  void visit(const Block& block, Visit visit) {
    if (!block.metadata->load().has_attributes()) return;
    const LockGuard guard(lock_);
    if (const auto found = entries_.find(block.metadata); found != entries_.end()) visit(found->second);
  }

  // For a claimed block, before its memory gets a new owner. Gives what it had.
  BlockAttributes take(const Block& block) {
    const SlotState state = block.metadata->load();
    if (!state.has_attributes()) return {};
    const LockGuard guard(lock_);
    block.metadata->store(state.with_attributes(false));
    Entries::node_type entry = entries_.extract(block.metadata);
    if (!entry) return {};
    BlockAttributes taken = std::exchange(entry.mapped(), {});
    spare_.keep(std::move(entry));
    return taken;
  }
  // Undoes take().
  void restore(const Block& block, BlockAttributes attributes) {
    const LockGuard guard(lock_);
    entries_.emplace(block.metadata, std::move(attributes));
    block.metadata->store(block.metadata->load().with_attributes());
  }

 private:
  using Entries = std::unordered_map<const SlotMetadata*, BlockAttributes>;

  Lock lock_{LockRank::attributes};
  Entries entries_;
  SpareNode<Entries> spare_;
};

}  // namespace zemem
