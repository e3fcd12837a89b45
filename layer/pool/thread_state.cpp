#include "pool/thread_state.hpp"

#include <utility>

namespace zemem {
namespace {

ThreadCache& no_cache() {
  static auto* const none = new ThreadCache;
  return *none;
}

const SlabMap& no_slabs() {
  static const SlabMap& none = SlabMap::make();
  return none;
}

}  // namespace

constinit thread_local ThreadState* this_thread_state = nullptr;

ThreadState::ThreadState(std::size_t index) : slabs(no_slabs()), number(index) { forget_guesses(); }

void ThreadState::forget_guesses() {
  by_kind.fill(&no_cache());
  by_tag.fill(&no_cache());
}

ThreadCache* ThreadState::guess(ThreadCache& cache) {
  slabs = SlabMap::Finger(cache.pool()->map());
  return by_kind[index_of(cache.key().kind)] = by_tag[cache.pool()->tag()] = &cache;
}

ThreadCache* ThreadState::cache_for(const PoolKey& key) {
  for (const auto& cache : caches) {
    if (cache->key() == key && cache->pool()->is_open()) return guess(*cache);
  }
  return nullptr;
}

ThreadCache* ThreadState::cache_for(Pool& pool, Accounts* accounts, Bytes largest_request) {
  // Whoever closes a pool then takes each thread's lock, and so finds any cache that is made here.
  if (!pool.is_open()) return nullptr;
  for (const auto& cache : caches) {
    if (cache->pool() == &pool) return guess(*cache);
  }
  return guess(*caches.emplace_back(
      std::make_unique<ThreadCache>(pool, accounts, number % Pool::arena_count, largest_request)));
}

void ThreadState::publish() {
  if (Accounts* accounts = std::exchange(pending_accounts_, nullptr))
    accounts->add_demand(pending_owner_, std::exchange(pending_, {}));
  for (const auto& cache : caches) {
    if (cache->has_news()) cache->publish();
  }
}

}  // namespace zemem
