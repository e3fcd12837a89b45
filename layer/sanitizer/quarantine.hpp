// Freed blocks that are kept from reuse for a while, oldest first, so that a late use of one can be found.
#pragma once

#include <list>
#include <optional>
#include <unordered_map>

#include "heap/heap.hpp"
#include "support/function_ref.hpp"
#include "support/intrusive_list.hpp"

namespace zemem {

struct QuarantineEntry : HeldBlock {
  bool has_unchecked_red_zones = false;
  bool is_poisoned = false;
  // Work may still be using its bytes, so it has been neither poisoned nor sealed.
  bool is_in_use = false;
};

// Its limit is on what the blocks really keep from the driver. A block with a segment of its own costs whole
// driver pages. One in a slab costs its slot while live blocks need the slab anyway, and else the whole slab.
// A guarded block has given up its bytes, and keeps only its addresses and its share of the device's total.
class Quarantine {
 public:
  static constexpr Bytes most_bytes = 64 * MiB;
  static constexpr std::size_t most_blocks = 8192;

  // What a block with a segment of its own counts as.
  static Bytes cost_of_own_segment(const Block& block);

  // Every block is noted as live, and then as freed: by admit() or by note_freed(). Both of those throw only
  // bad_alloc, having changed nothing.
  void note_live(const Block& block);
  void note_freed(const Block& block);
  void admit(const QuarantineEntry& entry);

  // `on_taken` runs under the lock.
  using OnTaken = FunctionRef<void(const Block&)>;
  // The oldest, while the quarantine is over its limits.
  std::optional<QuarantineEntry> take_excess(OnTaken on_taken);
  // The oldest of this context, or of any for null.
  std::optional<QuarantineEntry> take_oldest(ze_context_handle_t context, OnTaken on_taken);
  // The work that the oldest entry in use waits for. Nothing if none is in use.
  std::optional<WorkMark> awaited_work();
  // That entry, if its work has ended.
  std::optional<QuarantineEntry> take_unused(const Progress& progress, OnTaken on_taken);
  // For an entry that one of those gave.
  void put_back(const QuarantineEntry& entry);

  std::size_t size();
  Bytes cost();

 private:
  struct SlabUse {
    std::int64_t live_blocks = 0;
    std::int64_t quarantined_bytes = 0;
  };

  struct Node {
    QuarantineEntry entry;
    std::list<Node>::iterator place;
    ListLinks<Node> in_context;
    ListLinks<Node> in_use;
  };

  void count(const Block& block, int live, int quarantined);
  void insert(const QuarantineEntry& entry, int live);
  QuarantineEntry remove(Node& node, OnTaken on_taken);

  Lock lock_{LockRank::quarantine};
  std::list<Node> nodes_;  // oldest first
  std::list<Node> spare_;  // at most one, so that a steady free needs no malloc
  // So that destroying a context costs nothing for the blocks of others.
  std::unordered_map<ze_context_handle_t, IntrusiveList<Node, &Node::in_context>> by_context_;
  IntrusiveList<Node, &Node::in_use> in_use_;
  std::unordered_map<const void*, SlabUse> slabs_;  // records of slabs are reused, so this does not grow
  Bytes cost_ = 0;
};

}  // namespace zemem
