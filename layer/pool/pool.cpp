#include "pool/pool.hpp"

#include <utility>

namespace zemem {

void Pool::open(const PoolKey& key, Owner owner) {
  const LockGuard guard(lock_);
  key_ = key;
  owner_ = owner;
  requested_ = 0;
  release_policy_ = FreePolicy::plain;
  state_ = PoolState::open;
}

Slab* Pool::new_slab() {
  const ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, nullptr,
                                             key_.device_flags, key_.ordinal};
  const ze_host_mem_alloc_desc_t on_host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, nullptr, key_.host_flags};
  Slab* slab =
      store_.acquire({owner_, key_.context, key_.device, &on_device, &on_host, slab_size}, *this, tag_);
  if (slab != nullptr) held_ += slab_size;
  return slab;
}

std::size_t Pool::take_from_others(Fit fit, std::span<Slot> out, bool only_roomy) {
  for (Arena& other : arenas_) {
    if (only_roomy && !other.is_roomy()) continue;
    if (const std::size_t taken = other.take(fit, out)) return taken;
  }
  return 0;
}

std::size_t Pool::take(std::size_t arena, Fit fit, std::span<Slot> out) {
  Arena& own = arenas_[arena];
  if (const std::size_t taken = own.take(fit, out)) return taken;

  const LockGuard guard(lock_);
  collect_emptied();
  if (spares_ != nullptr) return own.adopt_and_take(*std::exchange(spares_, spares_->next), fit, out);
  if (const std::size_t taken = take_from_others(fit, out, true)) return taken;
  if (Slab* slab = new_slab()) return own.adopt_and_take(*slab, fit, out);
  return take_from_others(fit, out, false);
}

bool Pool::has_room(Fit fit) {
  return std::ranges::any_of(arenas_, [&](Arena& arena) { return arena.has_room(fit); });
}

void Pool::give_back(std::span<const Slot> slots) {
  while (!slots.empty()) {
    Arena& arena = *map().candidate(slots.front().address)->arena;
    slots = slots.subspan(arena.give_back(slots, map()));
    if (arena.has_emptied()) may_have_surplus_.store(true, std::memory_order_relaxed);
  }
}

void Pool::compact(std::size_t arena) {
  arenas_[arena].plan_evacuation();
  release_all_empty();
}

void Pool::collect_emptied() {
  for (Arena& arena : arenas_) {
    for (Slab* slab = arena.has_emptied() ? arena.take_emptied() : nullptr; slab != nullptr;) {
      Slab* following = std::exchange(slab->next, spares_);
      spares_ = std::exchange(slab, following);
    }
  }
}

void Pool::release_spares(bool keep_reserve, ze_context_handle_t living) {
  const LockGuard guard(lock_);
  may_have_surplus_.store(false, std::memory_order_relaxed);
  collect_emptied();
  const PoolState state = state_;
  ze_context_handle_t context = state == PoolState::orphaned ? living : key_.context;
  if (state == PoolState::inherited || context == nullptr) return;
  while (spares_ != nullptr) {
    if (keep_reserve && state == PoolState::open && (held() <= reserve || spares_->next == nullptr)) return;
    Slab* following = spares_->next;
    if (!store_.release(*spares_, owner_, context, release_policy_)) return;
    spares_ = following;
    held_ -= slab_size;
  }
}

void Pool::release_surplus(ze_context_handle_t living) {
  if (may_have_surplus_.load(std::memory_order_relaxed)) release_spares(true, living);
}

void Pool::release_all_empty(ze_context_handle_t living) { release_spares(false, living); }

}  // namespace zemem
