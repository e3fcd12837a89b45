// All of one thread's caches of large blocks. Its methods need ThreadState::Access to that thread.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "heap/large/thread_large_cache.hpp"

namespace zemem {

class ThreadLargeCaches {
 public:
  [[gnu::always_inline]] ThreadLargeCache* find(const PoolKey& key) const {
    for (std::size_t position = 0; position < end_; ++position) {
      ThreadLargeCache* cache = caches_[position].get();
      if (cache != nullptr && cache->key().kind == key.kind && cache->key().matches_of_same_kind(key))
        return cache;
    }
    return nullptr;
  }
  ThreadLargeCache* find(std::uint64_t id) const {
    ThreadLargeCache* cache = caches_[id % capacity].get();
    return cache != nullptr && cache->id() == id ? cache : nullptr;
  }

  // Null if the thread has as many as it may. Blocks with further keys use the shared cache.
  ThreadLargeCache* add(const PoolKey& key, Owner owner, LargeCache& shared, const Progress& progress,
                        const SyclRuntime& sycl) {
    static std::atomic<std::uint64_t> made{0};
    const std::size_t position = std::find(caches_.begin(), caches_.end(), nullptr) - caches_.begin();
    if (position == capacity) return nullptr;
    caches_[position] =
        std::make_unique<ThreadLargeCache>(key, owner, ++made * capacity + position, shared, progress, sycl);
    end_ = std::max(end_, position + 1);
    return caches_[position].get();
  }

  // Drains each cache for which `matches` is true, and if `removes` also destroys it.
  template <typename Matches>
  void drain_if(Matches matches, bool removes) {
    for (std::unique_ptr<ThreadLargeCache>& cache : caches_) {
      if (cache == nullptr || !matches(*cache)) continue;
      cache->drain();
      if (removes) cache.reset();
    }
  }

 private:
  static constexpr std::size_t capacity = 16;

  std::size_t end_ = 0;  // no cache has had this position or a later one
  std::array<std::unique_ptr<ThreadLargeCache>, capacity> caches_;  // each at its id modulo the capacity
};

}  // namespace zemem
