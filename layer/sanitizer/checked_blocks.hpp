// What the sanitizer knows about each live block of one heap, where blocks are padded.
#pragma once

#include <memory>
#include <unordered_map>

#include "heap/heap.hpp"
#include "support/spare_node.hpp"

namespace zemem {

// Outlives its block, so that a command list that names the block can tell that it was freed.
struct LifetimeToken {
  std::atomic<bool> is_freed{false};
  RelaxedAtomic<StackId> freed_at;
};

// A kernel argument with the size of a pointer, and the block that it pointed into when it was set.
struct PointerArgument {
  Address value = 0;
  Block block;
  std::shared_ptr<LifetimeToken> token;
};

struct CheckedBlock {
  bool has_red_zones = false;
  bool is_being_inspected = false;  // another thread is reading its red zones
  Bytes red_zone_cost = 0;          // in driver pages that the block alone would not need
  std::shared_ptr<LifetimeToken> token;
};

class CheckedBlocks {
 public:
  explicit CheckedBlocks(Heap& heap) : heap_(heap) {}

  void add(const Block& block, CheckedBlock checked) {
    const LockGuard guard(lock_);
    Entries::node_type entry = spare_.take();
    entry.key() = block.identity();
    entry.mapped() = std::move(checked);
    entries_.insert(std::move(entry));
  }
  // For a claimed block. Gives what was known.
  CheckedBlock remove(const Block& block) {
    const LockGuard guard(lock_);
    Entries::node_type entry = entries_.extract(block.identity());
    if (!entry) return {};
    CheckedBlock removed = std::move(entry.mapped());
    spare_.keep(std::move(entry));
    return removed;
  }
  // Calls visit(CheckedBlock&) under the lock, unless the block has been removed.
  template <typename Visit>
  void visit(const Block& block, Visit visit) {
    const LockGuard guard(lock_);
    if (const auto found = entries_.find(block.identity()); found != entries_.end()) visit(found->second);
  }

  // The live block around the address, with a token that will tell of its free. No token if there is no such
  // block.
  PointerArgument follow(Address address) {
    PointerArgument target{address};
    const auto block = heap_.find_live(address);
    if (!block) return target;
    target.block = *block;
    visit(*block, [&](CheckedBlock& own) {
      if (!own.token) own.token = std::make_shared<LifetimeToken>();
      target.token = own.token;
    });
    return target;
  }

 private:
  using Entries = std::unordered_map<const void*, CheckedBlock>;

  Heap& heap_;
  Lock lock_{LockRank::table};
  Entries entries_;
  SpareNode<Entries> spare_;
};

}  // namespace zemem
