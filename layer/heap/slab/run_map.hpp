// Takes a free from its address straight to the slot's metadata. Each step through a slab's own records would
// be another cache miss, so this table has a copy of the few facts about each run that a free needs.
#pragma once

#include "heap/slab/size_classes.hpp"
#include "heap/slot_metadata.hpp"
#include "support/relaxed_atomic.hpp"
#include "support/sparse_table.hpp"

namespace zemem {

// No two pools of a process have the same. It is never 0.
using PoolId = std::uint32_t;

// There is a cell for each 32 KiB of addresses, which describes the run that has the last byte of that
// granule. No run is shorter than a granule, so the run around an address is in the address's own cell or in
// the one before. Each cell is written under the lock of the arena that has its run, and read with no lock.
class RunMap {
  static constexpr unsigned granule_bits = 15;
  static_assert(Bytes{1} << granule_bits == shortest_run);
  static constexpr unsigned units_per_granule = shortest_run / unit_size;

  static constexpr std::uint16_t one = 1U << reciprocal_bits;  // as a reciprocal

  struct Cell {
    RelaxedAtomic<SlotMetadata*> metadata;
    RelaxedAtomic<std::uint8_t> units_to_end;  // from the run's start to the granule's end; 0 with no run
    std::atomic<std::uint8_t> slots;           // 0 with no run
    RelaxedAtomic<ClassIndex> size_class;
    RelaxedAtomic<bool> is_evacuating;
    RelaxedAtomic<std::uint16_t> reciprocal;
    RelaxedAtomic<std::uint16_t> pool;  // 0 if its id is too large, so that its frees take the general path
  };
  static_assert(sizeof(Cell) == 16);
  using Table = SparseTable<Cell, granule_bits>;

 public:
  struct Facts {
    SlotMetadata* metadata = nullptr;  // of the run's first slot, or of the slot that was found
    PoolId pool = 0;
    ClassIndex size_class = 0;
    bool is_evacuating = false;
  };

  // Before a slab's first run. Throws bad_alloc. Only one thread at a time may call it.
  void reserve(Range slab) { cells_.reserve(slab); }

  // Enters a run, or changes its facts.
  void set(Address start, SizeClass shape, const Facts& facts) {
    for_each_cell(start, shape, [&](Cell& cell, Bytes to_end) {
      cell.metadata.set(facts.metadata);
      cell.units_to_end.set(static_cast<std::uint8_t>(to_end >> unit_bits));
      cell.size_class.set(facts.size_class);
      cell.is_evacuating.set(facts.is_evacuating);
      // A run of one slot is divided by 1, so that any address but its start gives a slot past its end.
      cell.reciprocal.set(shape.slots == 1 ? one : reciprocal_of(shape));
      cell.pool.set(static_cast<std::uint16_t>(facts.pool <= UINT16_MAX ? facts.pool : 0));
      cell.slots.store(static_cast<std::uint8_t>(shape.slots), std::memory_order_release);
    });
  }
  // The metadata pointer stays, so a bad free that races with this still reads some SlotMetadata.
  void erase(Address start, SizeClass shape) {
    for_each_cell(start, shape, [](Cell& cell, Bytes /*to_end*/) {
      cell.slots.store(0, std::memory_order_relaxed);
      cell.units_to_end.set(0);
    });
  }

  // One thread's way to look addresses up.
  class Reader {
   public:
    void point_at(const RunMap& map) { cursor_.point_at(map.cells_); }

    // False unless a slot starts at exactly this address. It may also be false for a slot in the first
    // granule of each 32 GiB.
    [[gnu::always_inline]] bool find(Address address, Facts& found) {
      const Cell* own = cursor_.find(address);
      if (own == nullptr || address % unit_size != 0) [[unlikely]]
        return false;
      __builtin_prefetch(own - 1);
      const unsigned unit = (address >> unit_bits) % units_per_granule;
      // It is 1 if the cell's run starts at or before the address, and else 0. A branch on that would be
      // mispredicted half the time.
      const std::size_t is_own = (own->units_to_end.get() + unit) >= units_per_granule ? 1 : 0;
      const Cell& cell = (own - 1)[is_own];
      const unsigned slots = cell.slots.load(std::memory_order_acquire);
      const unsigned units = cell.units_to_end.get() + (unit - is_own * units_per_granule);
      // The product's high bits are the quotient. Its low bits are below the reciprocal exactly if nothing
      // remains.
      const unsigned reciprocal = cell.reciprocal.get();
      const unsigned slot = units * reciprocal / one;
      if (slot >= slots || units * reciprocal % one >= reciprocal) [[unlikely]]
        return false;
      found.size_class = cell.size_class.get();
      found.metadata = cell.metadata.get() + slot;
      found.pool = cell.pool.get();
      found.is_evacuating = cell.is_evacuating.get();
      return true;
    }

   private:
    Table::Cursor cursor_;
  };

 private:
  // Calls visit(Cell&, bytes from `start` to the granule's end). A run of one slot needs only its first cell.
  template <typename Visit>
  void for_each_cell(Address start, SizeClass shape, Visit visit) {
    const Bytes length = shape.slots == 1 ? shortest_run : shape.pages * page_size;
    assert(length >= shortest_run && length <= 2 * shortest_run);
    for (Bytes to_end = shortest_run - start % shortest_run; to_end <= length; to_end += shortest_run)
      visit(*cells_.find(start + to_end - 1), to_end);
  }

  Table cells_;
};

}  // namespace zemem
