// The slabs for one context, device, kind of memory, ordinal and set of flags.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "pool/arena.hpp"
#include "pool/slab_store.hpp"

namespace zemem {

struct PoolKey {
  ze_context_handle_t context = nullptr;
  ze_device_handle_t device = nullptr;
  ze_device_mem_alloc_flags_t device_flags = 0;
  std::uint32_t ordinal = 0;
  ze_host_mem_alloc_flags_t host_flags = 0;
  Kind kind = Kind::host;

  static PoolKey of(const Request& request) {
    const auto* on_device = request.device_desc;
    return {request.context,
            request.device,
            on_device != nullptr ? on_device->flags : 0,
            on_device != nullptr ? on_device->ordinal : 0,
            request.host_desc != nullptr ? request.host_desc->flags : 0,
            request.owner.kind};
  }
  bool operator==(const PoolKey&) const = default;
  // Compares only what the other's kind uses.
  bool matches_of_same_kind(const PoolKey& other) const {
    return context == other.context && (other.kind == Kind::device || host_flags == other.host_flags) &&
           (other.kind == Kind::host ||
            (device == other.device && device_flags == other.device_flags && ordinal == other.ordinal));
  }
};

// A pool that is not open hands out nothing, and gives each slab back as soon as it is empty.
enum class PoolState : std::uint8_t {
  open,
  closed,
  orphaned,   // its context is destroyed
  inherited,  // it is the parent's, in a forked child; its slabs are left alone
};

// Reused, never destroyed.
class Pool {
 public:
  static constexpr std::size_t arena_count = 8;
  static constexpr std::size_t tag_count = Slab::evacuating;
  // A pool that holds no more than this keeps its empty slabs; a larger one keeps one.
  static constexpr Bytes reserve = 3 * slab_size;

  Pool(SlabStore& store, std::size_t number) : store_(store), tag_(number % tag_count) {}

  // For a new pool, or one that is_reusable().
  void open(const PoolKey& key, Owner owner);
  // The threads' caches must be detached next.
  void set_state(PoolState state) { state_ = state; }
  // Work may still use the blocks that were freed, so the driver must be told when their slabs go.
  void defer_releases() { release_policy_ = FreePolicy::deferred; }

  // Gives how many slots were put at the start of `out`: none if no slab can be had.
  std::size_t take(std::size_t arena, Fit fit, std::span<Slot> out);
  // Without a new slab.
  bool has_room(Fit fit);
  // Leaves the slabs that this empties for one of the next two.
  void give_back(std::span<const Slot> slots);
  // Gives the pool's idle slabs back, and has the arena empty its thinly used ones.
  void compact(std::size_t arena);
  // `living` is a context to free through, should the pool's own be destroyed.
  void release_surplus(ze_context_handle_t living = nullptr);
  void release_all_empty(ze_context_handle_t living = nullptr);

  // Calls visit(const Slab&) for every slab, with a lock held.
  template <typename Visit>
  void for_each_slab(Visit visit) {
    const LockGuard guard(lock_);
    collect_emptied();
    for (Arena& arena : arenas_) arena.for_each_slab(visit);
    for (const Slab* slab = spares_; slab != nullptr; slab = slab->next) visit(*slab);
  }

  Arena& arena(std::size_t index) { return arenas_[index]; }
  const PoolKey& key() const { return key_; }
  Owner owner() const { return owner_; }
  PoolState state() const { return state_; }
  bool is_open() const { return state_ == PoolState::open; }
  bool is_reusable() const { return state_ == PoolState::orphaned && held() == 0; }
  std::size_t tag() const { return tag_; }
  const SlabMap& map() const { return store_.map(); }
  Bytes held() const { return held_.load(std::memory_order_relaxed); }
  // The threads add to this now and then. Gives the new sum.
  std::int64_t add_requested(std::int64_t bytes) { return requested_.fetch_add(bytes) + bytes; }

 private:
  std::size_t take_from_others(Fit fit, std::span<Slot> out, bool only_roomy);
  Slab* new_slab();
  void collect_emptied();
  void release_spares(bool keep_reserve, ze_context_handle_t living);

  SlabStore& store_;
  const std::size_t tag_;
  PoolKey key_;
  Owner owner_;
  std::atomic<PoolState> state_{PoolState::orphaned};
  std::atomic<FreePolicy> release_policy_{FreePolicy::plain};
  std::atomic<Bytes> held_{0};
  std::atomic<bool> may_have_surplus_{false};

  // Held across the driver's calls, so that whoever gets it next finds every empty slab given back.
  alignas(64) Lock lock_{LockRank::pool};
  std::atomic<std::int64_t> requested_{0};
  Slab* spares_ = nullptr;
  std::array<Arena, arena_count> arenas_;
};

}  // namespace zemem
