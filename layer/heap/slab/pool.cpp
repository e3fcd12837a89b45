#include "heap/slab/pool.hpp"

#include <algorithm>
#include <utility>

#include "support/best_effort.hpp"

namespace zemem {

void Pool::open(const PoolKey& key, Owner owner) {
  const LockGuard guard(lock_);
  assert(is_reusable());
  key_ = key;
  owner_ = owner;
  requested_ = 0;
  release_policy_ = FreePolicy::plain;
  is_stopped_ = is_retired_ = false;
  context_state_ = ContextState::alive;
}

bool Pool::try_reopen() {
  const LockGuard guard(lock_);
  if (!is_retired_ || held() != 0) return false;
  release_policy_ = FreePolicy::plain;
  is_stopped_ = is_retired_ = false;
  return true;
}

std::size_t Pool::take(std::size_t arena, Fit fit, std::span<Slot> out, Search search) {
  Arena& own = arenas_[arena];
  if (const std::size_t taken = own.take(fit, out); taken != 0 || search == Search::own_arena) return taken;

  const LockGuard guard(lock_);
  collect_emptied();
  for (Slab** link = &spares_; *link != nullptr; link = &(*link)->next) {
    if ((*link)->page_count >= fit.pages_to_find()) return own.adopt_and_take(pop_spare(*link), fit, out);
  }
  for (Arena& other : arenas_) {
    if (search == Search::nearby && !other.is_roomy()) continue;
    if (const std::size_t taken = other.take(fit, out)) return taken;
  }
  return 0;
}

bool Pool::has_room(Fit fit) {
  return std::ranges::any_of(arenas_, [&](Arena& arena) { return arena.has_room(fit); });
}

void Pool::give_back(std::span<const Slot> slots) {
  while (!slots.empty()) {
    Arena& arena = *map_.candidate(slots.front().address)->arena;
    slots = slots.subspan(arena.give_back(slots, map_));
    if (Purge none = Purge::none; arena.has_emptied()) due_.compare_exchange_strong(none, Purge::surplus);
  }
}

void Pool::hold(const HeldSlots& slots) {
  if (progress().has_ended(slots.work())) return give_back(slots.slots());
  // With no host memory left for this, the slots are lost rather than reused too early.
  best_effort([&] {
    const LockGuard guard(lock_);
    if (spare_nodes_.empty()) spare_nodes_.emplace_back();
    spare_nodes_.front() = slots;
    held_slots_.splice(held_slots_.end(), spare_nodes_, spare_nodes_.begin());
    held_memory_.add(slots.bytes());
    oldest_held_ticket_.set(held_slots_.front().work().ticket);
    has_held_slots_.set(true);
  });
}

bool Pool::take_released(HeldSlots& out) {
  const LockGuard guard(lock_);
  if (held_slots_.empty() || !progress().has_ended(held_slots_.front().work())) return false;
  out = held_slots_.front();
  drop_oldest_held();
  return true;
}

void Pool::drop_oldest_held() {
  held_memory_.remove(held_slots_.front().bytes());
  spare_nodes_.splice(spare_nodes_.begin(), held_slots_, held_slots_.begin());
  if (!held_slots_.empty()) oldest_held_ticket_.set(held_slots_.front().work().ticket);
  has_held_slots_.set(!held_slots_.empty());
}

void Pool::release_held(bool even_in_use) {
  const LockGuard guard(lock_);
  while (!held_slots_.empty()) {
    const HeldSlots& oldest = held_slots_.front();
    if (!progress().has_ended(oldest.work())) {
      if (!even_in_use || is_open()) break;
      if (oldest.has_deferred()) release_policy_ = FreePolicy::deferred;
    }
    give_back(oldest.slots());
    drop_oldest_held();
  }
}

void Pool::compact(std::size_t arena) {
  arenas_[arena].plan_evacuation();
  due_ = Purge::compaction;
}

void Pool::collect_emptied() {
  for (Arena& arena : arenas_) {
    for (Slab* slab = arena.has_emptied() ? arena.take_emptied() : nullptr; slab != nullptr;) {
      push_spare(*std::exchange(slab, slab->next));
    }
  }
}

void Pool::push_spare(Slab& slab) {
  slab.next = std::exchange(spares_, &slab);
  spare_bytes_ += slab.size;
}

Slab& Pool::pop_spare(Slab*& link) {
  spare_bytes_ -= link->size;
  return *std::exchange(link, link->next);
}

void Pool::add_slab(Slab& slab) {
  held_ += slab.range().size;
  return_empty_slab(slab);
}

Slab* Pool::take_empty_slab(Purge extent, FunctionRef<void()> on_taken) {
  const LockGuard guard(lock_);
  collect_emptied();
  if (spares_ == nullptr || extent == Purge::none) return nullptr;
  // Small slabs empty and fill all the time, and each one that goes costs two calls to the driver.
  const bool is_kept = spare_bytes_ <= held() / 128 ||
                       (extent == Purge::surplus &&
                        (held() <= reserve || spare_bytes_ <= std::max<Bytes>(usual_slab, spares_->size)));
  if (extent != Purge::all && is_open() && is_kept) return nullptr;
  on_taken();
  return &pop_spare(spares_);
}

void Pool::return_empty_slab(Slab& slab) {
  assert(slab.is_empty() && slab.arena == nullptr);
  const LockGuard guard(lock_);
  push_spare(slab);
}

}  // namespace zemem
