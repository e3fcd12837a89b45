// One thread's freed large blocks with one PoolKey, in front of the LargeCache that all threads share. It has
// only blocks that this thread handed out without a stack. Its methods need ThreadState::Access to that
// thread, and never call the driver.
#pragma once

#include <array>
#include <bit>
#include <utility>

#include "heap/large/large_cache.hpp"

namespace zemem {

// Its blocks count against the shared cache's limit. The thread reserves a quota there, and takes no lock
// while it stays within it: quota_ == spare_ + the cost of all blocks here.
class ThreadLargeCache {
 public:
  static constexpr Bytes largest_segment = 256 * MiB;

  ThreadLargeCache(const PoolKey& key, Owner owner, std::uint64_t id, LargeCache& shared,
                   const Progress& progress, const SyclRuntime& sycl);
  ThreadLargeCache(const ThreadLargeCache&) = delete;
  ThreadLargeCache& operator=(const ThreadLargeCache&) = delete;

  const PoolKey& key() const { return key_; }
  Owner owner() const { return owner_; }
  // No other cache of this process has had the same.
  std::uint64_t id() const { return id_; }
  bool stands_before(const LargeCache& shared) const { return &shared == &shared_; }
  const Progress& progress() const { return progress_; }
  const SyclRuntime& sycl() const { return sycl_; }
  bool has_pool_in_driver() const { return has_pool_in_driver_; }

  // Both remove and return a block that fits and that `accept` takes, or return null. `fit.least` is at most
  // largest_segment. The first looks only at the likeliest block, with no branch that depends on the sizes.
  template <typename Accept>
  [[gnu::always_inline]] LargeBlock* take_likeliest(LargeFit fit, Accept accept) {
    release_held_if_due();
    const std::size_t first = bin_of(fit.least);
    // Only the first bin can have segments that are too small.
    const std::uint64_t too_small = bins_[first]->segment.range.size < fit.least ? 1 : 0;
    const std::size_t bin =
        first + std::countr_zero((used_bins_from(first) & ~too_small) | 1U << bins_in_a_fit);
    if (!fit.accepts(bins_[bin]->segment.range.size) || !accept(*bins_[bin])) [[unlikely]]
      return nullptr;
    return &remove(bin, bins_[bin]);
  }
  LargeBlock* take(LargeFit fit, FunctionRef<bool(LargeBlock&)> accept);

  bool has_room_for(const LargeBlock& block) const {
    return spare_.entries != 0 && spare_.bytes >= LargeCache::cost_of(block).bytes;
  }
  // Asks the shared cache for the quota that has_room_for() lacks.
  LargeCache::Put make_room_for(const LargeBlock& block);
  // For a freed block that there is room for. It is held back until its work_at_free has ended.
  void put(LargeBlock& block) {
    spare_ -= LargeCache::cost_of(block);
    if (block.work_at_free.ticket == 0) [[likely]]
      return add_to_bin(block);
    block.next_in_thread = &list_end;
    *std::exchange(held_tail_, &block.next_in_thread) = &block;
  }

  // Moves every block to the shared cache, and gives up the quota.
  void drain();

 private:
  // There is a bin for each 512 bytes up to 32 KiB, and then 32 for each doubling. So the sizes that one
  // request accepts, which differ by an eighth, reach at most this many bins past the first.
  static constexpr unsigned bins_in_a_fit = 9;
  static constexpr std::size_t bin_count = 480 + bins_in_a_fit;
  static constexpr std::size_t bin_of(Bytes size) {
    const Bytes units = (size - 1) >> unit_bits;
    const unsigned shift = std::bit_width(units | 63) - 6;
    return std::size_t{shift} * 32 + (units >> shift);
  }

  // Ends every list. Its segment is empty, so it fits no request and the search needs no test for null.
  static LargeBlock list_end;

  // Bit n is set if the bin `first + n` has a block.
  std::uint64_t used_bins_from(std::size_t first) const {
    const unsigned shift = first % 64;
    return used_bins_[first / 64] >> shift | used_bins_[first / 64 + 1] << 1 << (63 - shift);
  }
  void add_to_bin(LargeBlock& block) {
    const std::size_t bin = bin_of(block.segment.range.size);
    block.next_in_thread = std::exchange(bins_[bin], &block);
    used_bins_[bin / 64] |= std::uint64_t{1} << bin % 64;
  }
  LargeBlock& remove(std::size_t bin, LargeBlock*& link) {
    LargeBlock& block = *std::exchange(link, link->next_in_thread);
    used_bins_[bin / 64] ^= static_cast<std::uint64_t>(bins_[bin] == &list_end) << bin % 64;
    spare_ += LargeCache::cost_of(block);
    return block;
  }
  void release_held_if_due() {
    if (held_ != &list_end && progress_.has_ended(held_->work_at_free)) [[unlikely]]
      release_held();
  }
  void release_held();

  const PoolKey key_;
  const Owner owner_;
  const std::uint64_t id_;
  const bool has_pool_in_driver_;
  LargeCache& shared_;
  const Progress& progress_;
  const SyclRuntime& sycl_;
  LargeCache::Cost quota_;
  LargeCache::Cost spare_;
  // The blocks that work may still use, oldest first. Those in the bins are ready for reuse.
  LargeBlock* held_ = &list_end;
  LargeBlock** held_tail_ = &held_;
  std::array<std::uint64_t, bin_count / 64 + 2> used_bins_{};
  std::array<LargeBlock*, bin_count> bins_{};
};

}  // namespace zemem
