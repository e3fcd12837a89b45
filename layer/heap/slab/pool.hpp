// The slabs for one context, device, kind of memory, ordinal and set of flags. A pool never calls the driver.
#pragma once

#include <array>
#include <atomic>
#include <list>

#include "heap/held_memory.hpp"
#include "heap/slab/arena.hpp"
#include "heap/slab/held_slots.hpp"
#include "support/function_ref.hpp"
#include "support/intrusive_list.hpp"

namespace zemem {

class Pool;

// Which of a pool's empty slabs go back to the driver.
enum class Purge : std::uint8_t {
  none,
  surplus,     // a small pool keeps its own, and a large one a few
  compaction,  // only a very large pool keeps a few
  all,
};

// The interface through which a pool's empty slabs go back to the driver.
class SlabSource {
 public:
  // The caller holds no lock, and is outside its thread's state.
  virtual void purge(Pool& pool, Purge extent, ze_context_handle_t living) = 0;

 protected:
  ~SlabSource() = default;
};

// How hard a pool looks for a free slot.
enum class Search : std::uint8_t {
  own_arena,
  nearby,      // also empty slabs and other arenas with much room, which are better than a new slab
  everywhere,  // when no new slab can be had
};

// Pools are reused and never destroyed, so a stale pointer to one can still be read.
class Pool : public PoolIdentity {
 public:
  static constexpr std::size_t arena_count = 8;
  // A pool that holds no more than this keeps its empty slabs.
  static constexpr Bytes reserve = 3 * usual_slab;

  Pool(SlabSource& source, const SlabMap& map, RunMap& runs, HeldMemory& held_memory)
      : PoolIdentity(runs), source_(source), map_(map), held_memory_(held_memory) {}

  // For a new pool, or one that is_reusable().
  void open(const PoolKey& key, Owner owner);
  bool is_reusable() const { return context_state() == ContextState::destroyed && held() == 0; }

  // Gives how many slots were put at the start of `out`.
  std::size_t take(std::size_t arena, Fit fit, std::span<Slot> out, Search search);
  bool has_room(Fit fit);
  void give_back(std::span<const Slot> slots);
  // Keeps the slots until their work has ended. Does not throw.
  void hold(const HeldSlots& slots);
  // The oldest held slots, for a thread's cache. False if their work has not ended.
  bool take_released(HeldSlots& out);
  // Whether take_released() is worth its lock.
  bool may_have_released() const {
    return has_held_slots() && progress().has_ended({oldest_held_ticket_.get()});
  }
  bool has_held_slots() const { return has_held_slots_.get(); }
  // Gives back those whose work has ended, or all if the pool is closed and `even_in_use`. Their slabs then
  // go to the driver with the program's own policy, and the driver waits for the work or defers the free.
  void release_held(bool even_in_use = false);
  bool is_dense(std::size_t arena) const { return arenas_[arena].is_dense(); }
  // Has the arena empty its thinly used slabs, and asks for the empty ones to be purged.
  void compact(std::size_t arena);
  // Follows give_back() and compact(), once the caller may call the driver. `living` is a context to free
  // through, should the pool's own be destroyed.
  void purge_if_due(ze_context_handle_t living = nullptr) {
    if (due_.load(std::memory_order_relaxed) != Purge::none)
      source_.purge(*this, due_.exchange(Purge::none), living);
  }

  // For the SlabSource. A slab counts as held from add_slab() until forget_slab().
  Lock& growth_lock() { return growth_lock_; }
  void add_slab(Slab& slab);
  // Null if no empty slab should go. `on_taken` runs under the pool's lock.
  Slab* take_empty_slab(Purge extent, FunctionRef<void()> on_taken);
  void return_empty_slab(Slab& slab);
  void forget_slab(Bytes size) { held_ -= size; }
  FreePolicy release_policy() const { return release_policy_; }
  // Closes the pool until its last slab has gone. Meanwhile another may take its place.
  void retire() {
    if (!is_stopped_.exchange(true)) is_retired_ = true;
  }
  bool try_reopen();
  bool is_retired() const { return is_retired_; }

  // Calls visit(Slab&) for every slab, with a lock held.
  template <typename Visit>
  void for_each_slab(Visit visit) {
    const LockGuard guard(lock_);
    collect_emptied();
    for (Arena& arena : arenas_) arena.for_each_slab(visit);
    for (Slab* slab = spares_; slab != nullptr; slab = slab->next) visit(*slab);
  }

  // For the SlabAllocator's lists, under its lock.
  ListLinks<Pool> links;
  bool is_unused = false;

  const SlabMap& map() const { return map_; }
  const Progress& progress() const { return held_memory_.progress(); }
  Bytes held() const { return held_.load(std::memory_order_relaxed); }
  // The threads add to this now and then. Gives the new sum.
  std::int64_t add_requested(std::int64_t bytes) { return requested_.fetch_add(bytes) + bytes; }

 private:
  void drop_oldest_held();
  void collect_emptied();
  void push_spare(Slab& slab);
  Slab& pop_spare(Slab*& link);

  SlabSource& source_;
  const SlabMap& map_;
  HeldMemory& held_memory_;
  std::atomic<Bytes> held_{0};
  std::atomic<FreePolicy> release_policy_{FreePolicy::plain};
  std::atomic<bool> is_retired_{false};
  RelaxedAtomic<bool> has_held_slots_;
  RelaxedAtomic<Ticket> oldest_held_ticket_;
  std::atomic<Purge> due_{Purge::none};
  // Held while the driver is asked for a slab, so that threads that run out together get one between them.
  Lock growth_lock_{LockRank::slab_growth};

  alignas(64) Lock lock_{LockRank::pool};
  std::atomic<std::int64_t> requested_{0};
  Slab* spares_ = nullptr;  // empty slabs
  Bytes spare_bytes_ = 0;
  std::list<HeldSlots> held_slots_;   // oldest first
  std::list<HeldSlots> spare_nodes_;  // so that a steady free needs no malloc
  std::array<Arena, arena_count> arenas_;
};

inline Pool& pool_of(const Slab& slab) { return static_cast<Pool&>(*slab.pool.get()); }

}  // namespace zemem
