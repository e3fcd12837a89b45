#include "heap/slab/arena.hpp"

namespace zemem {

namespace {

void enter_in_run_map(Run& run) {
  const Slab& slab = run.slab();
  const PoolIdentity& pool = *slab.pool.get();
  pool.runs().set(slab.address_of(run, 0), run.shape,
                  {run.metadata.get(), pool.id(), run.size_class.get(), slab.is_evacuating.get()});
}

}  // namespace

void Arena::link(Run& run) {
  Run*& first = with_free_slots_[run.size_class.get()];
  run.previous = nullptr;
  run.next = first;
  if (first != nullptr) first->previous = &run;
  first = &run;
}

void Arena::unlink(Run& run) {
  (run.previous != nullptr ? run.previous->next : with_free_slots_[run.size_class.get()]) = run.next;
  if (run.next != nullptr) run.next->previous = run.previous;
}

void Arena::set_evacuating(Slab& slab, bool is_evacuating) {
  if (slab.is_evacuating.get() == is_evacuating) return;
  slab.is_evacuating.set(is_evacuating);
  slab.for_each_run([&](Run& run) {
    enter_in_run_map(run);
    if (run.free_slots != 0) is_evacuating ? unlink(run) : link(run);
  });
}

void Arena::plan_evacuation() {
  const LockGuard guard(lock_);
  if (is_dense()) return;
  const auto is_thin = [](const Slab* slab) {
    return slab != nullptr && slab->free_page_count * 2 > slab->page_count;
  };
  const auto used = static_cast<std::int64_t>(pages_.get() - free_pages_.get());
  std::int64_t pages_to_house = used + used / 16;
  for (const Slab* slab : slabs_) {
    if (slab != nullptr && !is_thin(slab) && !slab->is_evacuating.get()) pages_to_house -= slab->page_count;
  }
  for (Slab* slab : slabs_) {
    if (!is_thin(slab)) continue;
    set_evacuating(*slab, pages_to_house <= 0);
    pages_to_house -= slab->page_count;
  }
}

void Arena::attach(Slab& slab) {
  if (!is_position_free_.first_with(1)) {
    const std::size_t position = slabs_.size();
    if (position == longest_free_.capacity()) longest_free_.grow();
    if (position == is_position_free_.capacity()) is_position_free_.grow();
    slabs_.push_back(nullptr);
    is_position_free_.set(position, 1);
  }
  slab.arena = this;
  slab.position = *is_position_free_.first_with(1);
  slabs_[slab.position] = &slab;
  is_position_free_.set(slab.position, 0);
  longest_free_.set(slab.position, slab.longest_free);
  pages_.set(pages_.get() + slab.page_count);
  free_pages_.set(free_pages_.get() + slab.page_count);
}

void Arena::detach(Slab& slab) {
  set_evacuating(slab, false);
  slabs_[slab.position] = nullptr;
  is_position_free_.set(slab.position, 1);
  longest_free_.set(slab.position, 0);
  pages_.set(pages_.get() - slab.page_count);
  free_pages_.set(free_pages_.get() - slab.page_count);
  set_aside(slab);
}

void Arena::set_aside(Slab& slab) {
  slab.arena = nullptr;
  slab.next = emptied_.get();
  emptied_.set(&slab);
}

Slab* Arena::take_emptied() {
  const LockGuard guard(lock_);
  Slab* first = emptied_.get();
  emptied_.set(nullptr);
  return first;
}

Run* Arena::open_run(Fit fit) {
  const auto position = longest_free_.first_with(fit.pages_to_find());
  if (!position) return nullptr;
  Slab& slab = *slabs_[*position];
  const SizeClass shape = slab.shape_for(fit);
  SlotMetadata* metadata = metadata_.take(metadata_entries(shape));
  set_evacuating(slab, false);
  Run& run = slab.open_run(fit, metadata);
  enter_in_run_map(run);
  longest_free_.set(slab.position, slab.longest_free);
  free_pages_.set(free_pages_.get() - shape.pages);
  link(run);
  return &run;
}

void Arena::close_run(Run& run) {
  const SizeClass shape = run.shape;
  Slab& slab = run.slab();
  slab.pool.get()->runs().erase(slab.address_of(run, 0), shape);
  metadata_.give_back(run.metadata.get(), metadata_entries(shape));
  slab.close_run(run);
  free_pages_.set(free_pages_.get() + shape.pages);
  if (slab.is_empty()) {
    detach(slab);
  } else {
    longest_free_.set(slab.position, slab.longest_free);
  }
}

std::size_t Arena::take_locked(Fit fit, std::span<Slot> out) {
  // With this many slots in hand, no further run is opened in a nearly full slab. Slots that only wait in a
  // thread's cache would keep that slab from emptying.
  constexpr std::size_t enough_slots = 8;
  bool is_in_open_space = false;
  std::size_t taken = 0;
  try {
    // A class whose runs have one slot never has a run with a free slot, so aligned requests open their own.
    while (taken < out.size()) {
      Run* run = with_free_slots_[fit.size_class];
      if (run == nullptr && taken >= enough_slots && !is_in_open_space) break;
      if (run == nullptr && (run = open_run(fit)) == nullptr) break;
      is_in_open_space = run->slab().longest_free >= run->slab().page_count / 8;
      const Address first = run->slab().address_of(*run, 0);
      const Bytes slot_size = size_classes[fit.size_class].size;
      SlotMetadata* metadata = run->metadata.get();
      std::uint64_t free_slots = run->free_slots;
      for (; free_slots != 0 && taken < out.size(); free_slots &= free_slots - 1) {
        const unsigned slot = std::countr_zero(free_slots);
        out[taken++] = {first + slot * slot_size, metadata + slot};
      }
      run->free_slots = free_slots;
      if (free_slots == 0) unlink(*run);
    }
  } catch (const std::bad_alloc&) {
    if (taken == 0) throw;
  }
  return taken;
}

std::size_t Arena::take(Fit fit, std::span<Slot> out) {
  const LockGuard guard(lock_);
  return take_locked(fit, out);
}

bool Arena::has_room(Fit fit) {
  const LockGuard guard(lock_);
  return with_free_slots_[fit.size_class] != nullptr || longest_free_.first_with(fit.pages_to_find());
}

std::size_t Arena::adopt_and_take(Slab& slab, Fit fit, std::span<Slot> out) {
  const LockGuard guard(lock_);
  const auto leave_if_unused = [&] {
    if (slab.arena == nullptr) {
      set_aside(slab);
    } else if (slab.is_empty()) {
      detach(slab);
    }
  };
  try {
    attach(slab);
    const std::size_t taken = take_locked(fit, out);
    leave_if_unused();
    return taken;
  } catch (const std::bad_alloc&) {
    leave_if_unused();
    throw;
  }
}

void Arena::free_slot(Run& run, unsigned slot) {
  const bool is_in_use = !run.slab().is_evacuating.get();
  std::uint64_t& free_slots = run.free_slots;
  const bool was_full = free_slots == 0;
  assert((free_slots >> slot & 1) == 0);
  free_slots |= std::uint64_t{1} << slot;
  if (free_slots == all_slots(run.shape.slots)) {
    if (is_in_use && !was_full) unlink(run);
    close_run(run);
  } else if (is_in_use && was_full) {
    link(run);
  }
}

std::size_t Arena::give_back(std::span<const Slot> slots, const SlabMap& map) {
  const LockGuard guard(lock_);
  std::size_t count = 0;
  for (const Slot& given : slots) {
    // While a slot is handed out its run stays open and its slab stays in its arena, so both can be trusted.
    Slab& slab = *map.candidate(given.address);
    if (slab.arena != this) break;
    Run& run = slab.run_at(given.address);
    free_slot(run, static_cast<unsigned>(given.metadata - run.metadata.get()));
    ++count;
  }
  return count;
}

}  // namespace zemem
