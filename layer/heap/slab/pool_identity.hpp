// What a lookup needs to know about the pool that a slab is in.
#pragma once

#include "heap/pool_key.hpp"
#include "heap/slab/run_map.hpp"

namespace zemem {

class PoolIdentity {
 public:
  explicit PoolIdentity(RunMap& runs) : runs_(runs) {}

  PoolId id() const { return id_; }
  RunMap& runs() const { return runs_; }
  const PoolKey& key() const { return key_; }
  Owner owner() const { return owner_; }
  ContextState context_state() const { return context_state_; }
  // A pool that is not open hands out nothing, and gives each slab back as soon as it is empty.
  bool is_open() const { return !is_stopped_ && context_state_ == ContextState::alive; }

  // After either of these has closed the pool, the threads' caches must be detached from it.
  void set_context_state(ContextState context_state) { context_state_ = context_state; }
  void stop() { is_stopped_ = true; }

 protected:
  PoolKey key_;
  Owner owner_;
  std::atomic<ContextState> context_state_{ContextState::destroyed};
  std::atomic<bool> is_stopped_{false};

 private:
  static inline std::atomic<PoolId> last_id{0};

  const PoolId id_ = ++last_id;
  RunMap& runs_;
};

}  // namespace zemem
