#include "heap/large/thread_large_cache.hpp"

namespace zemem {

constinit LargeBlock ThreadLargeCache::list_end;

ThreadLargeCache::ThreadLargeCache(const PoolKey& key, Owner owner, std::uint64_t id, LargeCache& shared,
                                   const Progress& progress, const SyclRuntime& sycl)
    : key_(key),
      owner_(owner),
      id_(id),
      has_pool_in_driver_(owner.has_pool_in_driver()),
      shared_(shared),
      progress_(progress),
      sycl_(sycl) {
  static_assert(bin_of(largest_segment) + bins_in_a_fit + 1 == bin_count);
  bins_.fill(&list_end);
}

LargeBlock* ThreadLargeCache::take(LargeFit fit, FunctionRef<bool(LargeBlock&)> accept) {
  release_held_if_due();
  for (std::size_t bin = bin_of(fit.least); bin <= bin_of(std::min(fit.most, largest_segment)); ++bin) {
    for (LargeBlock** link = &bins_[bin]; *link != &list_end; link = &(*link)->next_in_thread) {
      if (fit.accepts((*link)->segment.range.size) && accept(**link)) return &remove(bin, *link);
    }
  }
  return nullptr;
}

LargeCache::Put ThreadLargeCache::make_room_for(const LargeBlock& block) {
  const Bytes needed = LargeCache::cost_of(block).bytes;
  const LargeCache::Cost lacking{spare_.entries == 0 ? 1U : 0U, needed - std::min(needed, spare_.bytes)};
  const LargeCache::Put answer = shared_.reserve_quota(owner_, lacking);
  if (answer != LargeCache::Put::refused) {
    quota_ += lacking;
    spare_ += lacking;
  }
  return answer;
}

void ThreadLargeCache::release_held() {
  while (held_ != &list_end && progress_.has_ended(held_->work_at_free))
    add_to_bin(*std::exchange(held_, held_->next_in_thread));
  if (held_ == &list_end) held_tail_ = &held_;
}

void ThreadLargeCache::drain() {
  if (quota_.entries == 0) return;
  while (held_ != &list_end) add_to_bin(*std::exchange(held_, held_->next_in_thread));
  held_tail_ = &held_;
  std::size_t bin = 0;
  shared_.return_quota(owner_, quota_, [&]() -> LargeBlock* {
    while (bin < bin_count && bins_[bin] == &list_end) ++bin;
    return bin < bin_count ? &remove(bin, bins_[bin]) : nullptr;
  });
  assert(spare_.entries == quota_.entries && spare_.bytes == quota_.bytes);
  quota_ = spare_ = {};
}

}  // namespace zemem
