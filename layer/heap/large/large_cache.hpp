// Freed large blocks, kept whole for any thread's next request that they fit. It only stores them: the
// LargeAllocator decides what goes in, and calls the driver for what must go.
#pragma once

#include <array>
#include <bit>

#include "heap/large/large_block.hpp"
#include "heap/large/large_fit.hpp"
#include "support/function_ref.hpp"

namespace zemem {

class LargeCache {
 public:
  // For each memory. Every entry is a driver allocation, and drivers limit their number.
  static constexpr std::size_t most_entries = 512;
  static constexpr Bytes largest_entry = 2 * GiB;

  // What counts against the limits.
  struct Cost {
    std::size_t entries = 0;
    Bytes bytes = 0;

    void operator+=(Cost other) { *this = {entries + other.entries, bytes + other.bytes}; }
    void operator-=(Cost other) { *this = {entries - other.entries, bytes - other.bytes}; }
  };
  static Cost cost_of(const LargeBlock& block) {
    return {1, round_up(block.segment.range.size, driver_page_size)};
  }

  // `limit` is a size, or a share of each device's memory. Host memory gets as much as the first device.
  explicit LargeCache(MemoryShare limit) : limit_(limit) {}

  // The latest block with this key whose segment fits, and that `accept` takes.
  template <typename Accept>
  LargeBlock* take(const PoolKey& key, LargeFit fit, Accept accept) {
    if (is_empty()) return nullptr;
    const LockGuard guard(lock_);
    for (std::size_t bin = bin_of(fit.least); bin <= bin_of(fit.most); ++bin) {
      LargeBlock* found = bins_[bin].find_if([&](LargeBlock& block) {
        return fit.accepts(block.segment.range.size) && block.key == key && accept(block);
      });
      if (found != nullptr) return &remove(*found);
    }
    return nullptr;
  }

  enum class Put : std::uint8_t { refused, stored, stored_first, stored_past_limit };
  Put put(LargeBlock& block);

  // A thread's cache reserves a part of the limit for its own blocks. Together they can have three quarters
  // of it, so that other threads' blocks still find room. The answers are those of put().
  Put reserve_quota(Owner owner, Cost quota);
  // Also stores the blocks that `next` returns, until it returns null. They are within the quota.
  void return_quota(Owner owner, Cost quota, FunctionRef<LargeBlock*()> next);

  // These two remove a block that must go back to the driver, or return null if there is none. `on_taken`
  // runs under the lock.
  using OnTaken = FunctionRef<void(const LargeBlock&)>;
  LargeBlock* take_excess(Owner owner, OnTaken on_taken);
  // Looks only at blocks that are at least `age` epochs old, and of this context unless it is null.
  LargeBlock* take_oldest(ze_context_handle_t context, std::uint32_t age, OnTaken on_taken);

  void next_epoch();
  // Forgets every block and quota.
  void clear();
  bool is_empty() const { return entries_.get() == 0; }

 private:
  using Bin = IntrusiveList<LargeBlock, &LargeBlock::in_bin>;
  using AgeOrder = IntrusiveList<LargeBlock, &LargeBlock::in_age_order>;
  struct Memory {
    AgeOrder blocks;
    Cost cost;  // of these blocks and the quotas
    Cost quotas;
    std::optional<Bytes> limit;

    bool is_over_limit() const { return cost.entries > most_entries || cost.bytes > limit; }
  };

  // Eight bins for each doubling.
  static constexpr std::size_t bin_of(Bytes size) {
    const unsigned shift = std::bit_width(size | 8) - 4;
    return std::size_t{shift} * 8 + (size >> shift);
  }
  // The caller holds the lock for these three.
  Memory& memory_of(Owner owner);
  void add(Memory& memory, LargeBlock& block);
  LargeBlock& remove(LargeBlock& block);

  const MemoryShare limit_;
  Lock lock_{LockRank::large_cache};
  RelaxedAtomic<std::size_t> entries_;
  std::uint32_t epoch_ = 0;
  std::array<Bin, 256> bins_;
  std::array<Memory, Owner::memory_slots> memories_;
};

}  // namespace zemem
