// A share of a pool's slabs under one lock, so that threads seldom meet.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "pool/first_fit.hpp"
#include "pool/slab.hpp"
#include "pool/word_store.hpp"
#include "support/lock.hpp"

namespace zemem {

// New runs go into the first slab with room, so that the later slabs empty when demand falls.
class alignas(64) Arena {
 public:
  // Gives how many slots were put at the start of `out`.
  std::size_t take(Fit fit, std::span<Slot> out);
  // The same, once `slab` has joined. If that gives nothing, the slab is among the emptied ones.
  std::size_t adopt_and_take(Slab& slab, Fit fit, std::span<Slot> out);
  // Takes back slots from the start of the span while they are this arena's, and gives how many.
  std::size_t give_back(std::span<const Slot> slots, const SlabMap& map);

  // Runs never move, and a run whose freed slots are reused never ends. So where the other slabs have room
  // for what a thinly used one holds, its slots are reused no more, until it is empty or needed again.
  void plan_evacuation();

  bool has_room(Fit fit);
  bool has_emptied() const { return emptied_.get() != nullptr; }
  // Chained by Slab::next.
  Slab* take_emptied();
  // A quarter is free, so another thread should use it before it asks the driver.
  bool is_roomy() const { return free_pages_.get() * 4 > pages_.get(); }

  // Calls visit(const Slab&) with the lock held.
  template <typename Visit>
  void for_each_slab(Visit visit) {
    const LockGuard guard(lock_);
    for (const Slab* slab : slabs_) {
      if (slab != nullptr) visit(*slab);
    }
  }

 private:
  std::size_t take_locked(Fit fit, std::span<Slot> out);
  Run* open_run(Fit fit);
  void close_run(Run& run);
  void free_slot(Run& run, unsigned slot);
  void set_evacuating(Slab& slab, bool is_evacuating);
  void link(Run& run);
  void unlink(Run& run);
  void attach(Slab& slab);
  void detach(Slab& slab);
  void set_aside(Slab& slab);

  Lock lock_{LockRank::arena};
  RelaxedAtomic<Slab*> emptied_;
  RelaxedAtomic<std::uint64_t> pages_;
  RelaxedAtomic<std::uint64_t> free_pages_;
  std::array<Run*, size_classes.size()> with_free_slots_{};
  std::vector<Slab*> slabs_;  // by position, null where one has left
  FirstFit longest_free_;
  FirstFit vacant_;  // 1 where slabs_ is null
  WordStore words_;
};

}  // namespace zemem
