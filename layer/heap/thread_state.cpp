#include "heap/thread_state.hpp"

#include <utility>

namespace zemem {
namespace {

ThreadCache& no_cache() {
  static auto* const none = new ThreadCache;
  return *none;
}

}  // namespace

constinit thread_local ThreadState* this_thread_state = nullptr;

ThreadState::ThreadState(std::size_t index, Statistics& statistics) : number(index), statistics_(statistics) {
  forget_guesses();
}

void ThreadState::forget_guesses() {
  for (auto& of_kind : by_key) of_kind.fill(&no_cache());
  by_pool.fill(&no_cache());
}

ThreadCache* ThreadState::guess(ThreadCache& cache) {
  runs.point_at(cache.pool()->runs());
  return by_key[index_of(cache.key().kind)][guess_index(cache.key())] = guess_for(cache.pool_id()) = &cache;
}

ThreadCache* ThreadState::cache_for(const PoolKey& key) {
  for (const auto& cache : caches) {
    if (cache->key() == key && cache->pool()->is_open()) return guess(*cache);
  }
  return nullptr;
}

ThreadCache* ThreadState::cache_for(Pool& pool, Bytes largest_request) {
  // Whoever closes a pool visits every thread's state afterwards, and so finds any cache that is made here.
  if (!pool.is_open()) return nullptr;
  if (guess_for(pool.id())->pool() == &pool) return guess(*guess_for(pool.id()));
  for (const auto& cache : caches) {
    if (cache->pool() == &pool) return guess(*cache);
  }
  if (caches.size() == most_caches)
    detach_if([oldest = caches.front()->pool()](const Pool& other) { return &other == oldest; });
  return guess(*caches.emplace_back(
      std::make_unique<ThreadCache>(pool, statistics_, number % Pool::arena_count, largest_request)));
}

void ThreadState::publish() {
  if (pending_.requests != 0 || pending_.bytes != 0)
    statistics_.add_demand(pending_owner_, std::exchange(pending_, {}));
  for (const auto& cache : caches) {
    if (cache->has_unpublished()) cache->publish();
  }
}

}  // namespace zemem
