// An array with a cell for each granule of the whole 64-bit address space, which is read without a lock.
#pragma once

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <new>

#include "support/units.hpp"

namespace zemem {

// A radix tree whose leaves each cover 32 GiB. A new cell is all zero bytes, and nodes are never freed. A
// granule has 2 to the power of `granule_bits` bytes.
template <typename Cell, unsigned granule_bits>
class SparseTable {
 public:
  // Null if no cell near the address has been reserved. The cell before the result can always be read too: at
  // the start of a leaf it is a spare one, which stays zero.
  Cell* find(Address address) const {
    Leaf* leaf = leaf_of(address);
    return leaf == nullptr ? nullptr : &cell_in(*leaf, address);
  }

  // Makes find() succeed for the whole range, or throws bad_alloc. Only one thread at a time may call it.
  void reserve(Range range) {
    for (Address number = range.base >> leaf_shift; number <= (range.end() - 1) >> leaf_shift; ++number)
      child(child((*root_)[number >> middle_bits])[number % std::tuple_size_v<Middle>]);
  }

  class Cursor;

 private:
  static constexpr unsigned leaf_shift = 35;
  static constexpr unsigned middle_bits = 14;
  static constexpr std::size_t cells_per_leaf = std::size_t{1} << (leaf_shift - granule_bits);

  using Leaf = std::array<Cell, 1 + cells_per_leaf>;
  using Middle = std::array<std::atomic<Leaf*>, std::size_t{1} << middle_bits>;
  using Root = std::array<std::atomic<Middle*>, std::size_t{1} << (64 - leaf_shift - middle_bits)>;

  Leaf* leaf_of(Address address) const {
    const Address number = address >> leaf_shift;
    const Middle* middle = (*root_)[number >> middle_bits].load(std::memory_order_acquire);
    return middle == nullptr ? nullptr
                             : (*middle)[number % std::tuple_size_v<Middle>].load(std::memory_order_acquire);
  }
  static Cell& cell_in(Leaf& leaf, Address address) {
    return leaf[1 + (address >> granule_bits) % cells_per_leaf];
  }

  // A node is large, but only the pages that are written cost memory.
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

  Root* const root_ = allocate<Root>();
};

// Finds cells faster for one thread, because it remembers the latest leaf.
template <typename Cell, unsigned granule_bits>
class SparseTable<Cell, granule_bits>::Cursor {
 public:
  // Until this is called, it finds nothing.
  void point_at(const SparseTable& table) {
    if (&table == table_) return;
    table_ = &table;
    leaf_number_ = no_leaf;
  }

  const Cell* find(Address address) {
    if (const Address number = address >> leaf_shift; number != leaf_number_) [[unlikely]] {
      Leaf* leaf = table_ != nullptr ? table_->leaf_of(address) : nullptr;
      if (leaf == nullptr) return nullptr;
      leaf_ = leaf;
      leaf_number_ = number;
    }
    return &cell_in(*leaf_, address);
  }

 private:
  static constexpr Address no_leaf = ~Address{0};

  const SparseTable* table_ = nullptr;
  Leaf* leaf_ = nullptr;
  Address leaf_number_ = no_leaf;
};

}  // namespace zemem
