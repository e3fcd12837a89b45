// The one map from an address to its segment and block, for one driver. Any context of a driver can free or
// query any of its blocks, while two drivers can give out the same address.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "heap/block_attributes.hpp"
#include "heap/blocks_by_context.hpp"
#include "heap/large/large_index.hpp"
#include "heap/slab/slab.hpp"
#include "support/ring.hpp"
#include "work/work_model.hpp"

namespace zemem {

// A segment is either a slab or one large block, so exactly one pointer is set.
struct SegmentUse {
  Slab* slab = nullptr;
  LargeBlock* large = nullptr;

  const Segment& segment() const { return slab != nullptr ? slab->segment : large->segment; }
};

// Segments are in an ordered map under a lock. Two indexes into it serve the fast paths without the lock: a
// radix tree of the slabs, and a hash table of the cacheable large blocks.
class Tracker {
  using Segments = std::multimap<Address, SegmentUse>;

 public:
  // A node of the map. It is made before the driver is asked, so that adding the segment cannot fail, and
  // it is held while the driver frees one, so that the segment can be put back.
  using Entry = Segments::node_type;

  // What is at an address. Nothing if the layer holds no memory there.
  std::optional<Block> find(Address address);
  std::optional<Block> find_live(Address address) {
    const auto block = find(address);
    return block && block->holds(address) ? block : std::nullopt;
  }
  // The quick lookup for a command's operand. It returns the live block that contains the whole range, or a
  // base of 0 if the range starts outside the layer's memory. It returns nothing if the range may be a bug.
  struct Home {
    Address base = 0;
    bool is_in_slab = false;
    Ticket born = 0;  // set only for a block that is not in a slab
  };
  std::optional<Home> find_home(Range range) {
    Slab* slab = find_slab(range.base);
    if (slab == nullptr) return find_home_outside_slabs(range);
    const SlotView slot = slab->view(range.base);
    const SlotState state = slot.metadata != nullptr ? slot.metadata->load() : SlotState{};
    const Range block{slot.range.base + state.offset(), state.size()};
    return state.is_live() && block.covers(range) ? std::optional(Home{block.base, true}) : std::nullopt;
  }
  // Whether some other live block, which shares this one's addresses, covers the range.
  bool is_covered_by_alias(Range range);
  Slab* find_slab(Address address) const {
    Slab* slab = slabs_.candidate(address);
    return slab != nullptr && slab->range().contains(address) ? slab : nullptr;
  }
  // The cacheable block that starts here, live or not. Null also if the address needs a closer look.
  LargeBlock* find_cacheable(Address address) const {
    return has_aliases_.get() ? nullptr : cacheable_.find(address);
  }
  const SlabMap& slabs() const { return slabs_; }
  RunMap& runs() { return runs_; }
  Block block_in(Slab& slab, Address address);
  AttributeTable& attributes() { return attributes_; }
  // The id that a query gives for a live block. Nothing where the driver's own id stands.
  std::optional<std::uint64_t> id_of(const Block& block, const Progress& progress);
  // For the model of submitted work.
  BlockFacts facts_of(const Block& block);

  // add() returns the live segment that the new one overlaps, if there is one. An overlapping slab is not
  // added, and an overlapping large block is added as an alias. Adding a slab can throw bad_alloc, having
  // changed nothing.
  Entry new_entry(ze_context_handle_t context);
  std::optional<Segment> add(Entry entry, Slab& slab);
  std::optional<Segment> add(Entry entry, LargeBlock& block);

  // Takes a segment out while the driver frees it, since its address may then come again at once, and puts it
  // back if the driver refuses.
  ze_result_t remove(Slab& slab, DriverCall release);
  ze_result_t remove(const Block& large, DriverCall release);

  // For findings about a pointer that is no longer the layer's: the latest blocks and slabs to have gone.
  void remember_gone(const Block& block);
  std::optional<Block> find_gone(Address address);
  std::vector<Block> gone_newest_first();
  bool was_in_slab(Address address);
  // Whether the driver is just now freeing a block that started at this address.
  bool is_being_removed(Address address);

  // The large blocks of one context, or of all for null, live or not. `visit` runs under the lock.
  void for_each_large(ze_context_handle_t context, FunctionRef<void(const Block&)> visit);
  // Moves each of the context's large blocks that is in the state `from` to the state `to`.
  void change_context_state(ze_context_handle_t context, ContextState from, ContextState to);
  void restart_in_child();

 private:
  struct Removal {
    Address base = 0;
    ListLinks<Removal> links;
  };

  std::optional<Home> find_home_outside_slabs(Range range);
  // Fills in what the side table has. It changes the block in place, as a copy costs as much as the lookup.
  void add_attributes(Block& block);
  std::optional<Block> view_with_attributes(LargeBlock* large);
  // The caller holds the lock for each of these.
  static LargeBlock* large_around(const Segments& segments, Address address);
  std::optional<Segment> overlapped_by(Segments::const_iterator after, Range range) const;
  Segments& home_of(const LargeBlock& block) { return block.is_alias ? aliases_ : segments_; }
  void insert(Entry entry, LargeBlock& block, Segments::const_iterator hint);
  Entry extract(LargeBlock& block);

  SlabMap slabs_;
  RunMap runs_;
  LargeIndex cacheable_;
  RelaxedAtomic<bool> has_aliases_;
  AttributeTable attributes_;

  Lock lock_{LockRank::tracker};
  Segments segments_;  // by base; they are disjoint
  Segments aliases_;   // imports and overlaps, which the program may also reach through another block
  SpareNode<Segments> spare_;
  BlocksByContext by_context_;
  IntrusiveList<Removal, &Removal::links> removals_;
  Ring<Block, 1024> gone_blocks_;
  Ring<Range, 256> gone_slabs_;
};

}  // namespace zemem
