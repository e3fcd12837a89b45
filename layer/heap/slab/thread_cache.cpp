#include "heap/slab/thread_cache.hpp"

#include <algorithm>
#include <new>

namespace zemem {
namespace {

constexpr Bytes bytes_per_bin = 768 * KiB;
constexpr Bytes bytes_per_small_bin = 128 * KiB;
constexpr std::size_t small_bin_slots = 48;
constexpr std::size_t first_bin_slots = 2;
constexpr std::size_t bin_growth = 4;
constexpr std::int64_t publish_step = 512 * KiB;
// Slots of sizes that are no longer asked for would pin their slabs for ever, so the cache is drained after
// this many allocations.
constexpr std::uint64_t shortest_drain_period = 8192;
// While the slabs are well filled, a drain could free few of them.
constexpr std::uint64_t dense_period_factor = 16;
// A drain may also save the pool from taking another slab. That is tried at most this often.
constexpr std::uint64_t drain_period_at_growth = 2048;
// In a larger pool a trip to the arena takes several cache misses, and idle slots are a smaller share. So the
// bins and the time between drains are multiplied by the number of such steps, up to a limit.
constexpr std::int64_t scale_step = 512 * MiB;
constexpr std::int64_t largest_scale = 8;

std::size_t scale_for(std::int64_t pool_requested) {
  return std::clamp<std::int64_t>(pool_requested / scale_step, 1, largest_scale);
}

}  // namespace

ThreadCache::ThreadCache(Pool& pool, Statistics& statistics, std::size_t arena, Bytes largest_request)
    : key_(pool.key()),
      pool_id_(pool.id()),
      pool_(&pool),
      progress_(&pool.progress()),
      statistics_(&statistics),
      arena_(arena),
      // Alignment and red zones can move a request up by a page.
      largest_class_(class_of(std::min(largest_request + page_size, largest_slot))) {}

std::size_t ThreadCache::bin_capacity(ClassIndex size_class) const {
  if (size_class > largest_class_) return 0;
  const Bytes size = size_classes[size_class].size;
  return std::min(bytes_per_bin * scale_for(pool_requested_) / size,
                  std::max(bytes_per_small_bin / size, small_bin_slots));
}

std::uint64_t ThreadCache::drain_period() const {
  return shortest_drain_period * scale_for(pool_requested_) *
         (pool_->is_dense(arena_) ? dense_period_factor : 1);
}

// With no host memory the bin stays as it is, since a free must not fail.
void ThreadCache::grow(ClassIndex size_class) {
  Bin& bin = bins_[size_class];
  const auto present = static_cast<std::size_t>(bin.ceiling - bin.floor);
  const std::size_t most = bin_capacity(size_class);
  if (present >= most) return;
  const std::size_t capacity = std::min(std::max(present * bin_growth, first_bin_slots), most);
  Slot* const larger = new (std::nothrow) Slot[capacity];
  if (larger == nullptr) return;
  bin.top = std::copy(bin.floor, bin.top, larger);
  bin.floor = larger;
  bin.ceiling = larger + capacity;
  bin.storage.reset(larger);
}

Slot ThreadCache::take(Fit fit, SlotState state, Search search) {
  if (!held_.is_empty() && progress_->has_ended(held_.work())) flush_held();
  reuse_released();
  Bin& bin = bins_[fit.size_class];
  if (bin.top == bin.floor && fit.run_alignment <= page_size) grow(fit.size_class);
  Slot slot;
  if (fit.run_alignment > page_size || bin.floor == bin.ceiling) {
    if (pool_->take(arena_, fit, {&slot, 1}, search) == 0) return {};
  } else {
    if (bin.top == bin.floor) {
      bin.top += pool_->take(arena_, fit, refill_space(bin), search);
      if (bin.top == bin.floor && search == Search::nearby &&
          served_since_drain_ + served_ >= drain_period_at_growth) {
        publish();
        drain();
        bin.top += pool_->take(arena_, fit, refill_space(bin), search);
      }
      if (bin.top == bin.floor) return {};
    }
    slot = *--bin.top;
  }
  hand_out(slot, state, state.size());
  maintain();
  return slot;
}

void ThreadCache::flush_oldest(Bin& bin, std::size_t count) {
  pool_->give_back({bin.floor, count});
  bin.top = std::copy(bin.floor + count, bin.top, bin.floor);
}

void ThreadCache::put(FreedSlot freed) {
  Bin& bin = bins_[freed.size_class];
  if (bin.top == bin.ceiling) grow(freed.size_class);
  if (bin.floor == bin.ceiling || freed.is_evacuating) {
    pool_->give_back({&freed.slot, 1});
  } else {
    if (bin.top == bin.ceiling) flush_oldest(bin, (bin.ceiling - bin.floor + 1) / 2);
    push(freed.size_class, freed.slot, 0);
  }
}

// They go straight into the bins, which costs far less than passing through an arena.
void ThreadCache::reuse_released() {
  if (!pool_->may_have_released()) return;
  for (HeldSlots released; pool_->may_have_released() && pool_->take_released(released);) {
    for (std::size_t index = 0; index < released.slots().size(); ++index) {
      const FreedSlot freed = released.at(index);
      Bin& bin = bins_[freed.size_class];
      if (bin.top != bin.ceiling && !freed.is_evacuating) [[likely]] {
        *bin.top++ = freed.slot;
      } else {
        put(freed);
      }
    }
  }
}

void ThreadCache::give(FreedSlot freed, Bytes size, WorkMark work, FreePolicy policy) {
  if (!progress_->has_ended(work)) {
    hold(freed, size, work, policy);
    return finish_hold();
  }
  requested_ -= static_cast<std::int64_t>(size);
  put(freed);
  maintain();
}

void ThreadCache::finish_hold() {
  if (held_.is_full()) {
    flush_held();
    reuse_released();
  }
  maintain();
}

void ThreadCache::flush_held() {
  pool_->hold(held_);
  held_.clear();
}

void ThreadCache::drain() {
  if (!held_.is_empty()) flush_held();
  for (ClassIndex size_class = 0; size_class <= largest_class_; ++size_class) {
    Bin& bin = bins_[size_class];
    if (bin.top != bin.floor) flush_oldest(bin, bin.top - bin.floor);
    // The pool may have shrunk since the bin grew.
    if (bin.floor != bin.ceiling)
      bin.ceiling = bin.floor + std::min<std::size_t>(bin.ceiling - bin.floor, bin_capacity(size_class));
  }
  served_since_drain_ = 0;
}

void ThreadCache::publish() {
  if (has_unpublished()) statistics_->add_demand(pool_->owner(), {requested_, highest_, served_, served_});
  pool_requested_ = pool_->add_requested(requested_);
  served_since_drain_ += served_;
  requested_ = highest_ = 0;
  served_ = 0;
  held_when_published_ = pool_->held();
  // A few blocks that come and go must not bring a drain each time that they halve the pool's use.
  if (pool_requested_ >= publish_step) drain_below_ = std::max(drain_below_, pool_requested_ / 2);
  const bool may_drain = held_when_published_ > Pool::reserve && drain_below_ != never;
  review_at_ = may_drain ? drain_below_ - pool_requested_ : never;
}

// A slot in a cache keeps its slab from going back to the driver. So the caches of a large pool are drained
// each time the pool's use halves, which includes the free of its last block, and at regular intervals.
void ThreadCache::maintain() {
  if (requested_ <= review_at_ || std::abs(requested_) >= publish_step ||
      pool_->held() != held_when_published_)
    publish();
  if (review_at_ >= 0) {
    drain();
    drain_below_ = pool_requested_ > 0 ? pool_requested_ / 2 : never;
    review_at_ = pool_requested_ > 0 ? drain_below_ - pool_requested_ : never;
  } else if (review_at_ != never && served_since_drain_ + served_ >= drain_period()) {
    publish();
    drain();
    pool_->compact(arena_);
  }
}

}  // namespace zemem
