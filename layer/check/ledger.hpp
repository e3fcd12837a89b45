// One driver's blocks that need more than a word in a slab: unpooled ones, and all of them in full mode.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "check/block.hpp"
#include "support/ring.hpp"
#include "support/spare_node.hpp"

namespace zemem {

class Ledger {
 public:
  using Blocks = std::multimap<Address, Block>;  // by the base of the extent
  using Entry = Blocks::node_type;

  Ledger() { leaving_.reserve(most_leaving); }

  // Made before the memory is taken, so that adding it cannot fail.
  Entry new_entry();
  void add(Entry entry);

  std::optional<BlockView> find(Address address);
  // Whether the range is within a live block, or starts in none.
  bool allows(Range range);
  // An import, or a range that overlapped, which the program may reach through another block's addresses.
  std::optional<BlockView> find_alias(Address address);
  bool has_aliases() const { return has_aliases_.get(); }

  // Changes the live block around the address, under the lock. False if there is none.
  template <typename Change>
  bool update(Address address, Change change) {
    const LockGuard guard(lock_);
    Block* block = live_around(address);
    if (block != nullptr) change(*block);
    return block != nullptr;
  }
  // Gives what visit(Block&) gives for the block whose extent starts here, under the lock; false if none.
  template <typename Visit>
  bool with_block_at(Address extent_base, Visit visit) {
    const LockGuard guard(lock_);
    const auto entry = blocks_.find(extent_base);
    return entry != blocks_.end() && visit(entry->second);
  }
  // Stores the changed copy of a block that claim() gave.
  void replace(const Block& block);

  // Marks the live block that starts at this address as freed. Only one caller gets it.
  std::optional<Block> claim(Address address, StackId freed_at);
  std::optional<Block> held_at(Address extent_base);
  // For memory that gets a new owner. Gives the stack of its driver allocation.
  StackId remove_held(Address extent_base);

  // Before the memory goes back, since its address may then come again at once. The entry is for
  // put_back(), should the driver refuse, or for finish_leaving().
  Entry begin_leaving(const Block& block);
  void finish_leaving(Entry entry);
  void put_back(Entry entry);
  // Whether the driver is freeing a block that started at this address.
  bool is_leaving(Address address);
  // The latest block to have left from around this address.
  std::optional<BlockView> find_departed(Address address);
  std::vector<BlockView> departed();

  // Calls visit(Block&) for this process's blocks, under the lock.
  void for_each(const std::function<void(Block&)>& visit);
  bool is_inherited(const Block& block) const { return block.process_generation != process_generation_; }
  void restart_in_child();

 private:
  static constexpr std::size_t most_leaving = 1024;

  void end_leaving(const Block& block);
  // The calls for one block follow each other, so the latest entry found is tried first.
  Blocks::iterator entry_around(Blocks& blocks, Address address);
  Entry take_out(Blocks& blocks, Blocks::iterator entry);
  Block* around(Blocks& blocks, Address address);
  Block* live_around(Address address);
  Blocks& home_of(const Block& block) {
    return block.source == Source::imported || block.overlaps ? aliases_ : blocks_;
  }
  Blocks::iterator position_of(const Block& block);

  Lock lock_{LockRank::table};
  Blocks blocks_;
  Blocks::iterator latest_ = blocks_.end();
  Blocks aliases_;
  SpareNode<Blocks> spare_;
  RelaxedAtomic<bool> has_aliases_;
  std::uint32_t process_generation_ = 0;
  std::vector<Address> leaving_;
  Ring<BlockView, 1024> departed_;
};

}  // namespace zemem
