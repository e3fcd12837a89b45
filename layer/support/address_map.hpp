// Finds the range around an address in constant time, over all 64 bits, without a lock.
#pragma once

#include "support/sparse_table.hpp"

namespace zemem {

// It has a cell for each 64 KiB granule. Ranges are disjoint and at least a granule long, so a granule holds
// at most the end of one and the start of another. Only one thread at a time may write.
template <typename Value>
class AddressMap {
 public:
  static constexpr unsigned granule_bits = 16;
  static constexpr Bytes granule = Bytes{1} << granule_bits;

  // The only value whose range can hold the address. The caller checks that it does.
  Value* candidate(Address address) const {
    const Cell* cell = cells_.find(address);
    if (cell == nullptr) return nullptr;
    return cell->sides[address > cell->last_below.load(std::memory_order_relaxed)].load(
        std::memory_order_acquire);
  }

  // Throws bad_alloc before it changes any answer.
  void insert(Range range, Value* value) {
    cells_.reserve(range);
    for_each_cell(range, [&](Cell& cell, bool starts_here) {
      if (starts_here) {
        cell.last_below = range.base - 1;
      } else if (cell.sides[1] == nullptr) {
        cell.last_below = range.end() - 1;
      }
      cell.sides[starts_here] = value;
    });
  }

  void erase(Range range) {
    for_each_cell(range, [](Cell& cell, bool starts_here) { cell.sides[starts_here] = nullptr; });
  }

 private:
  struct Cell {
    std::atomic<Address> last_below;
    std::array<std::atomic<Value*>, 2> sides;  // up to that address, and after it
  };

  template <typename Visit>
  void for_each_cell(Range range, Visit visit) {
    const Address first = range.base >> granule_bits;
    for (Address number = first; number <= (range.end() - 1) >> granule_bits; ++number)
      visit(*cells_.find(number << granule_bits), number == first);
  }

  SparseTable<Cell, granule_bits> cells_;
};

}  // namespace zemem
