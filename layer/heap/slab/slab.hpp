// One driver allocation, cut into runs of slots. Everything here is in host memory.
#pragma once

#include <array>
#include <cstdint>

#include "heap/slab/page_set.hpp"
#include "heap/slab/pool_identity.hpp"
#include "heap/slot_metadata.hpp"
#include "provider/provider.hpp"
#include "support/address_map.hpp"
#include "support/relaxed_atomic.hpp"

namespace zemem {

class Arena;
struct Slab;

// A run with room left at its end has one entry more than slots, so that a lookup there finds an unused slot.
constexpr unsigned metadata_entries(SizeClass shape) {
  return shape.slots + (Bytes{shape.slots} * shape.size < shape.pages * page_size ? 1 : 0);
}

// A row of equal slots. The atomic members, here and in Slab, are read by lookups without a lock; the rest
// need the arena's lock.
struct alignas(16) Run {
  RelaxedAtomic<SlotMetadata*> metadata;
  RelaxedAtomic<std::uint16_t> first_unit;
  RelaxedAtomic<std::uint16_t> slot_units;
  RelaxedAtomic<std::uint16_t> reciprocal;  // see reciprocal_of()
  RelaxedAtomic<ClassIndex> size_class;
  std::uint8_t number = 0;  // in its slab: which stretch of shortest_run bytes it starts in
  std::uint64_t free_slots = 0;
  Run* next = nullptr;  // among the arena's runs of this class that have a free slot
  Run* previous = nullptr;
  SizeClass shape{};

  unsigned slot_of(unsigned units_into_run) const {
    return (units_into_run * reciprocal.get() >> reciprocal_bits) % most_slots_per_run;
  }
  Slab& slab();
};

// What an address in a slab is part of.
struct SlotView {
  Range range;                       // empty between runs
  SlotMetadata* metadata = nullptr;  // null between runs
  bool was_used = false;             // between runs: whether a run has been here
};

// Records are recycled and never destroyed. Each is as large as the slab's size needs, and lookups reach the
// arrays without following a pointer:
//
//   runs, the last one first | this structure | the page table
struct alignas(16) Slab {
  static constexpr std::uint8_t never_used = 0;
  static constexpr std::uint8_t released = 1;
  static constexpr std::uint8_t first_run = 2;

  static Slab& make(Bytes size);

  Segment segment;
  PageSet free_pages;
  Slab* next = nullptr;  // in whichever list holds it while it is empty
  Arena* arena = nullptr;
  std::uint32_t position = 0;  // in its arena
  std::uint16_t page_count = 0;
  std::uint16_t free_page_count = 0;
  std::uint16_t longest_free = 0;
  std::atomic<bool> is_resident{false};  // on the pool's own device
  // The slab is being emptied, so its freed slots skip the threads' caches and go straight to the arena.
  RelaxedAtomic<bool> is_evacuating;
  const std::uint32_t size;
  RelaxedAtomic<Address> base;
  RelaxedAtomic<Address> origin;  // the first page boundary in the allocation
  RelaxedAtomic<PoolIdentity*> pool;

  // For each page: first_run + the number of its run, or one of the two values above.
  using PageEntry = RelaxedAtomic<std::uint8_t>;
  PageEntry* pages() { return reinterpret_cast<PageEntry*>(this + 1); }
  Run& run(std::size_t number) { return *(reinterpret_cast<Run*>(this) - 1 - number); }
  Run& run_at(Address address) {
    return run(pages()[(address - origin.get()) / page_size].get() - first_run);
  }

  void reset(const Segment& fresh);
  Range range() const { return {base.get(), size}; }
  bool is_empty() const { return free_page_count == page_count; }

  // The shape that a new run would have. For these two, longest_free is at least fit.pages_to_find().
  SizeClass shape_for(Fit fit) const;
  // Puts the run in the smallest gap that can hold it.
  Run& open_run(Fit fit, SlotMetadata* metadata);
  void close_run(Run& run);

  Address address_of(const Run& run, unsigned slot) const {
    return origin.get() + (Bytes{run.first_unit.get() + slot * run.slot_units.get()} << unit_bits);
  }
  // For an address in range().
  SlotView view(Address address) {
    const Bytes offset = address - origin.get();
    const std::uint8_t entry = offset < size ? pages()[offset / page_size].get() : never_used;
    if (entry < first_run) return {{address, 0}, nullptr, entry == released};
    const Run& run = this->run(entry - first_run);
    const unsigned slot = run.slot_of(static_cast<unsigned>(offset >> unit_bits) - run.first_unit.get());
    SlotMetadata* metadata = run.metadata.get();
    if (metadata == nullptr) return {{address, 0}};
    return {{address_of(run, slot), Bytes{run.slot_units.get()} << unit_bits}, metadata + slot};
  }

  // Calls visit(Run&) for each open run, lowest first.
  template <typename Visit>
  void for_each_run(Visit visit) {
    for (unsigned page = 0; page < page_count;) {
      if (pages()[page].get() < first_run) {
        ++page;
        continue;
      }
      Run& run = this->run(pages()[page].get() - first_run);
      visit(run);
      page += run.shape.pages;
    }
  }

  // These call visit(Address slot, SlotState) for each slot, lowest first.
  template <typename Visit>
  void for_each_slot(const Run& run, Visit visit) const {
    const SlotMetadata* metadata = run.metadata.get();
    for (unsigned slot = 0; slot < run.shape.slots; ++slot)
      visit(address_of(run, slot), metadata[slot].load(std::memory_order_seq_cst));
  }
  template <typename Visit>
  void for_each_slot(Visit visit) {
    for_each_run([&](const Run& run) { for_each_slot(run, visit); });
  }
};

inline Slab& Run::slab() { return *reinterpret_cast<Slab*>(this + number + 1); }

using SlabMap = AddressMap<Slab>;
static_assert(smallest_slab >= SlabMap::granule);

constexpr std::uint64_t all_slots(unsigned count) { return ~std::uint64_t{0} >> (64 - count); }

}  // namespace zemem
