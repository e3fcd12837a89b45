// How far the submitted work has come, in a few atomic words that the allocator's fast paths read with no
// lock.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>

#include "support/read_mostly_map.hpp"
#include "support/units.hpp"

namespace zemem {

// The sequence number of a submitted command. It counts from 1, across the whole process.
using Ticket = std::uint64_t;

// The work that may still use a freed block: all commands of one kind, up to a ticket. A mark has this small,
// fixed size however many queues are busy. The price is that it also covers some unrelated work. So it is
// used only to decide when memory is reused, and never to decide how long the program waits.
struct WorkMark {
  enum class Scope : std::uint8_t {
    kernels,     // no unfinished command names the block, so only kernels count
    all,         // some command names it, so every command that uses memory counts
    layers_own,  // like `all`, and one of those commands is the layer's own copy or fill
  };

  Ticket ticket = 0;  // 0 if there is no such work
  Scope scope = Scope::kernels;

  bool is_named() const { return scope != Scope::kernels; }
  void add(WorkMark other) {
    ticket = std::max(ticket, other.ticket);
    scope = std::max(scope, other.scope);
  }
};

// Errs towards saying that work has not ended. Only the Ledger writes to it.
class Progress {
 public:
  // No unfinished command uses any block.
  bool is_idle() const { return oldest_user_.load(std::memory_order_acquire) == none; }
  Ticket latest() const { return latest_.load(std::memory_order_relaxed); }

  bool has_ended(WorkMark mark) const {
    return (mark.is_named() ? oldest_user_ : oldest_kernel_).load(std::memory_order_acquire) > mark.ticket;
  }
  // The mark for a block that no unfinished command names.
  WorkMark kernels() const {
    return {oldest_kernel_.load(std::memory_order_acquire) == none ? 0 : latest_kernel_.load()};
  }
  // False only if no unfinished command names the block that starts here.
  bool may_be_named(Address base) const {
    return named_by_[slot_of(base)].load(std::memory_order_relaxed) >=
           oldest_user_.load(std::memory_order_acquire);
  }
  // Whether a kernel with indirect access, and with this ticket or an earlier one, is unfinished.
  bool has_indirect_access(Ticket up_to = none - 1) const {
    return oldest_indirect_.load(std::memory_order_acquire) <= up_to;
  }

 private:
  friend class Ledger;

  static constexpr Ticket none = std::numeric_limits<Ticket>::max();
  static constexpr unsigned slot_bits = 12;
  static std::size_t slot_of(Address base) { return base * golden_ratio >> (64 - slot_bits); }

  std::atomic<Ticket> latest_{0};
  std::atomic<Ticket> latest_kernel_{0};
  // The oldest unfinished command of each kind: oldest_user_ <= oldest_kernel_ <= oldest_indirect_.
  std::atomic<Ticket> oldest_user_{none};
  std::atomic<Ticket> oldest_kernel_{none};
  std::atomic<Ticket> oldest_indirect_{none};
  // Indexed by a hash of a block's base. Holds the ticket of the latest command that named a block with that
  // hash.
  std::array<std::atomic<Ticket>, std::size_t{1} << slot_bits> named_by_{};
};

}  // namespace zemem
