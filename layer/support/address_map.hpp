// Finds the range around an address in constant time, over all 64 bits, without a lock.
#pragma once

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <new>

#include "support/units.hpp"

namespace zemem {

// A radix tree over 64 KiB granules. Ranges are disjoint and at least a granule long, so a granule holds at
// most the end of one and the start of another. Writers exclude each other; nodes are never freed.
template <typename Value>
class AddressMap {
 public:
  static constexpr unsigned granule_bits = 16;
  static constexpr Bytes granule = Bytes{1} << granule_bits;

  // Never freed.
  static AddressMap& make() { return *allocate<AddressMap>(); }

  struct Candidate {
    Value* value;
    Address start;  // as given to insert()
  };

  class Finger;

  // The only value whose range can hold the address. The caller checks that it does.
  Value* candidate(Address address) const {
    const Leaf* leaf = leaf_of(address);
    return leaf == nullptr ? nullptr : candidate_in(*leaf, address).value;
  }

  // Throws bad_alloc before it changes any answer.
  void insert(Range range, Value* value, Address start) {
    for_each_cell(range, [](Cell&, bool) {});
    for_each_cell(range, [&](Cell& cell, bool starts_here) {
      if (starts_here) {
        cell.last_below = range.base - 1;
      } else if (cell.sides[1].value == nullptr) {
        cell.last_below = range.end() - 1;
      }
      cell.sides[starts_here].start = start;
      cell.sides[starts_here].value = value;
    });
  }

  void erase(Range range) {
    for_each_cell(range, [](Cell& cell, bool starts_here) { cell.sides[starts_here].value = nullptr; });
  }

 private:
  static constexpr unsigned leaf_bits = 19;
  static constexpr unsigned middle_bits = 14;
  static constexpr unsigned leaf_shift = granule_bits + leaf_bits;

  struct Side {
    std::atomic<Value*> value;
    std::atomic<Address> start;
  };
  struct Cell {
    std::atomic<Address> last_below;
    std::array<Side, 2> sides;  // up to that address, and after it
  };
  using Leaf = std::array<Cell, std::size_t{1} << leaf_bits>;
  using Middle = std::array<std::atomic<Leaf*>, std::size_t{1} << middle_bits>;
  using Root = std::array<std::atomic<Middle*>, std::size_t{1} << (64 - leaf_shift - middle_bits)>;

  static std::size_t root_index(Address address) { return address >> (leaf_shift + middle_bits); }
  static std::size_t middle_index(Address address) {
    return (address >> leaf_shift) % std::tuple_size_v<Middle>;
  }
  static std::size_t leaf_index(Address address) {
    return (address >> granule_bits) % std::tuple_size_v<Leaf>;
  }

  const Leaf* leaf_of(Address address) const {
    const Middle* middle = root_[root_index(address)].load(std::memory_order_acquire);
    return middle == nullptr ? nullptr : (*middle)[middle_index(address)].load(std::memory_order_acquire);
  }

  static Candidate candidate_in(const Leaf& leaf, Address address) {
    const Cell& cell = leaf[leaf_index(address)];
    const Side& side = cell.sides[address > cell.last_below.load(std::memory_order_relaxed)];
    return {side.value.load(std::memory_order_acquire), side.start.load(std::memory_order_relaxed)};
  }

  // A leaf is large, but only the pages that are written cost memory.
  template <typename Node>
  static Node* allocate() {
    void* node = mmap(nullptr, sizeof(Node), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (node == MAP_FAILED) throw std::bad_alloc();
    madvise(node, sizeof(Node), MADV_NOHUGEPAGE);
    return static_cast<Node*>(node);
  }

  template <typename Node>
  static Node& child(std::atomic<Node*>& link) {
    if (link == nullptr) link = allocate<Node>();
    return *link;
  }

  template <typename Visit>
  void for_each_cell(Range range, Visit visit) {
    const Address first = range.base >> granule_bits;
    for (Address number = first; number <= (range.end() - 1) >> granule_bits; ++number) {
      const Address address = number << granule_bits;
      Leaf& leaf = child(child(root_[root_index(address)])[middle_index(address)]);
      visit(leaf[leaf_index(address)], number == first);
    }
  }

  Root root_;
};

// Looks addresses up for one thread, faster: it remembers the latest leaf, which covers 32 GiB.
template <typename Value>
class AddressMap<Value>::Finger {
 public:
  explicit Finger(const AddressMap& map) : map_(&map) {}

  void point_at(const AddressMap& map) {
    if (&map != map_) *this = Finger(map);
  }

  // Also gives the start, so that the caller can go on without first waiting for the value's cache line.
  Candidate candidate(Address address) {
    if (const Address number = address >> leaf_shift; number != leaf_number_) [[unlikely]] {
      const Leaf* leaf = map_->leaf_of(address);
      if (leaf == nullptr) return {};
      leaf_ = leaf;
      leaf_number_ = number;
    }
    return candidate_in(*leaf_, address);
  }

 private:
  const AddressMap* map_;
  const Leaf* leaf_ = nullptr;
  Address leaf_number_ = ~Address{0};
};

}  // namespace zemem
