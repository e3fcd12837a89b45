// A share of a pool's slabs under one lock, so that threads seldom contend.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "heap/slab/first_fit.hpp"
#include "heap/slab/metadata_store.hpp"
#include "heap/slab/slab.hpp"
#include "support/lock.hpp"

namespace zemem {

// New runs go into the first slab with room, so that the later slabs empty when demand falls.
class alignas(64) Arena {
 public:
  // Gives how many slots were put at the start of `out`.
  std::size_t take(Fit fit, std::span<Slot> out);
  // Adds the empty `slab` first. If it is still empty afterwards, take_emptied() returns it.
  std::size_t adopt_and_take(Slab& slab, Fit fit, std::span<Slot> out);
  // Takes back slots from the start of the span while they are this arena's, and gives how many.
  std::size_t give_back(std::span<const Slot> slots, const SlabMap& map);

  // Blocks cannot be moved, and a slab whose freed slots keep being reused never empties. So if the other
  // slabs have room for as much as a thinly used one holds, it is evacuated: its free slots are not handed
  // out again until it is empty, or is needed after all.
  void plan_evacuation();

  bool has_room(Fit fit);
  bool has_emptied() const { return emptied_.get() != nullptr; }
  // Chained by Slab::next.
  Slab* take_emptied();
  // Less than an eighth is free, so there is little to gain from emptying a slab.
  bool is_dense() const { return free_pages_.get() * 8 < pages_.get(); }
  // A quarter is free, so another thread should use it before it asks the driver.
  bool is_roomy() const { return free_pages_.get() * 4 > pages_.get(); }

  // Calls visit(Slab&) with the lock held.
  template <typename Visit>
  void for_each_slab(Visit visit) {
    const LockGuard guard(lock_);
    for (Slab* slab : slabs_) {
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
  FirstFit is_position_free_;  // 1 where slabs_ is null
  MetadataStore metadata_;
};

}  // namespace zemem
