#include "pool/pool_set.hpp"

#include <algorithm>

namespace zemem {
namespace {

bool has_context(const Pool& pool) {
  return pool.state() == PoolState::open || pool.state() == PoolState::closed;
}

}  // namespace

Pool* PoolSet::pool_for(const PoolKey& key, Owner owner) {
  const LockGuard guard(lock_);
  if (is_stopped_locked(key)) return nullptr;
  for (Pool& pool : pools_) {
    if (has_context(pool) && pool.key() == key) return pool.is_open() ? &pool : nullptr;
  }
  const auto reusable = std::ranges::find_if(pools_, &Pool::is_reusable);
  Pool& pool = reusable != pools_.end() ? *reusable : pools_.emplace_back(store_, pools_.size());
  pool.open(key, owner);
  return &pool;
}

bool PoolSet::is_stopped_locked(const PoolKey& key) const {
  return stopped_kinds_.at(index_of(key.kind)) || stopped_contexts_.contains(key.context);
}

bool PoolSet::is_stopped(const PoolKey& key) {
  const LockGuard guard(lock_);
  return is_stopped_locked(key);
}

void PoolSet::close_if(const std::function<bool(const Pool&)>& matches) {
  bool closed_any = false;
  for (Pool& pool : pools_) {
    if (!pool.is_open() || !matches(pool)) continue;
    pool.set_state(PoolState::closed);
    closed_any = true;
  }
  if (!closed_any) return;
  threads_.detach_from_closed_pools();
  for (Pool& pool : pools_) {
    if (pool.state() == PoolState::closed) pool.release_all_empty();
  }
}

void PoolSet::stop(Pool& pool) {
  const LockGuard guard(lock_);
  close_if([&](const Pool& other) { return &other == &pool; });
}

void PoolSet::stop(Kind kind) {
  const LockGuard guard(lock_);
  stopped_kinds_.at(index_of(kind)) = true;
  close_if([&](const Pool& pool) { return pool.key().kind == kind; });
}

void PoolSet::stop(ze_context_handle_t context) {
  const LockGuard guard(lock_);
  stopped_contexts_.insert(context);
  close_if([&](const Pool& pool) { return pool.key().context == context; });
}

void PoolSet::orphan(ze_context_handle_t context) {
  const LockGuard guard(lock_);
  stopped_contexts_.erase(context);
  close_if([&](const Pool& pool) { return pool.key().context == context; });
  for (Pool& pool : pools_) {
    if (!has_context(pool) || pool.key().context != context) continue;
    pool.set_state(PoolState::orphaned);
    // This also waits for any release through the context that another thread has begun.
    pool.release_all_empty(context);
  }
}

void PoolSet::release_all_empty() {
  for_each([](Pool& pool) { pool.release_all_empty(); });
}

void PoolSet::for_each(const std::function<void(Pool&)>& visit) {
  const LockGuard guard(lock_);
  for (Pool& pool : pools_) {
    if (pool.state() != PoolState::inherited && !pool.is_reusable()) visit(pool);
  }
}

void PoolSet::restart_in_child() {
  for_each([](Pool& pool) { pool.set_state(PoolState::inherited); });
}

}  // namespace zemem
