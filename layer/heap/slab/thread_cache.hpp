// One thread's free slots of one pool. Its methods need ThreadState::Access to that thread, and never call
// the driver: the caller follows them with Pool::purge_if_due() once it has left the thread's state.
#pragma once

#include <array>
#include <limits>
#include <memory>

#include "heap/slab/pool.hpp"
#include "provider/statistics.hpp"

namespace zemem {

class ThreadCache {
 public:
  // A cache of no pool, which matches no request.
  ThreadCache() = default;
  ThreadCache(Pool& pool, Statistics& statistics, std::size_t arena, Bytes largest_request);
  ThreadCache(const ThreadCache&) = delete;
  ThreadCache& operator=(const ThreadCache&) = delete;

  const PoolKey& key() const { return key_; }
  Pool* pool() const { return pool_; }
  PoolId pool_id() const { return pool_id_; }
  const Progress& progress() const { return *progress_; }

  // The steady state: these four touch nothing that another thread uses.
  bool has_slot(ClassIndex size_class) const { return bins_[size_class].top != bins_[size_class].floor; }
  Slot pop(ClassIndex size_class, Bytes size) {
    return hand_out(*--bins_[size_class].top, SlotState::live(size, progress_->latest()), size);
  }
  bool has_room(ClassIndex size_class, Bytes size) const {
    return bins_[size_class].top != bins_[size_class].ceiling &&
           requested_ - static_cast<std::int64_t>(size) > review_at_;
  }
  void push(ClassIndex size_class, Slot slot, Bytes size) {
    requested_ -= static_cast<std::int64_t>(size);
    *bins_[size_class].top++ = slot;
  }

  // Gives a slot in this state, or one without metadata if the search finds none.
  Slot take(Fit fit, SlotState state, Search search);
  // Takes a slot back, and holds it until `work` has ended. `size` is 0 if count_free() has counted the
  // block.
  void give(FreedSlot freed, Bytes size, WorkMark work, FreePolicy policy);
  // The steady case of that under running kernels. False if it has left something for finish_hold() to do.
  bool hold(FreedSlot freed, Bytes size, WorkMark work, FreePolicy policy) {
    requested_ -= static_cast<std::int64_t>(size);
    held_.add(freed, work, policy);
    return !held_.is_full() && requested_ > review_at_;
  }
  void finish_hold();
  void count_free(std::int64_t bytes) { requested_ -= bytes; }

  // Gives every slot back to the pool.
  void drain();
  bool has_unpublished() const { return served_ != 0 || requested_ != 0; }
  // Enters what happened since the last time in the statistics.
  void publish();

 private:
  // It starts with no room, and grows each time that it runs empty or full. So a thread that needs few blocks
  // keeps few, and only of the sizes that it uses.
  struct alignas(32) Bin {
    Slot* top = nullptr;
    Slot* floor = nullptr;
    Slot* ceiling = nullptr;
    std::unique_ptr<Slot[]>
        storage;  // NOLINT(modernize-avoid-c-arrays): a vector would double the bin's size
  };
  static constexpr std::int64_t never = std::numeric_limits<std::int64_t>::min();

  Slot hand_out(Slot slot, SlotState state, Bytes size) {
    assert(!slot.metadata->load().is_live());
    slot.metadata->store(state);
    requested_ += static_cast<std::int64_t>(size);
    highest_ = std::max(highest_, requested_);
    ++served_;
    return slot;
  }
  static std::span<Slot> refill_space(const Bin& bin) {
    return {bin.floor, static_cast<std::size_t>(bin.ceiling - bin.floor + 1) / 2};
  }
  std::size_t bin_capacity(ClassIndex size_class) const;
  std::uint64_t drain_period() const;
  void grow(ClassIndex size_class);
  void flush_oldest(Bin& bin, std::size_t count);
  void put(FreedSlot freed);
  void flush_held();
  void reuse_released();
  void maintain();

  std::array<Bin, size_classes.size()> bins_{};
  PoolKey key_;
  PoolId pool_id_ = std::numeric_limits<PoolId>::max();
  Pool* pool_ = nullptr;
  const Progress* progress_ = nullptr;
  // These three count from the last publish().
  std::int64_t requested_ = 0;
  std::int64_t highest_ = 0;
  std::uint64_t served_ = 0;
  std::int64_t review_at_ = never;  // a free that takes requested_ down to this calls maintain()

  Statistics* statistics_ = nullptr;
  std::size_t arena_ = 0;
  ClassIndex largest_class_ = 0;
  Bytes held_when_published_ = 0;
  std::int64_t pool_requested_ = 0;  // as of the last publish()
  std::int64_t drain_below_ = 0;     // half of the most that the pool was asked for since the last drain
  std::uint64_t served_since_drain_ = 0;
  HeldSlots held_;
};

}  // namespace zemem
