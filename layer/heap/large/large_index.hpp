// Finds a cacheable large block by its base address, without a lock.
#pragma once

#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "heap/large/large_block.hpp"

namespace zemem {

// A hash table that is chained through the blocks' records. Its owner lets one thread write at a time. A
// reader that races with a writer may miss a block, and then takes the general path. It never reads freed
// memory, because records are never destroyed and an outgrown table is kept.
class LargeIndex {
 public:
  LargeIndex() { grow(); }

  LargeBlock* find(Address base) const {
    LargeBlock* block =
        current_.load(std::memory_order_acquire)->bucket_of(base).load(std::memory_order_acquire);
    while (block != nullptr && block->base.get() != base)
      [[unlikely]] block = block->next_in_index.load(std::memory_order_acquire);
    return block;
  }

  // Keeps the chains short. This is separate from add(), which must not throw.
  void reserve() {
    if (count_ * buckets_per_block >= tables_.back()->buckets.size()) grow();
  }
  void add(LargeBlock& block) {
    tables_.back()->add(block);
    ++count_;
  }
  void remove(LargeBlock& block) {
    Link* link = &tables_.back()->bucket_of(block.base.get());
    while (link->load() != &block) link = &link->load()->next_in_index;
    link->store(block.next_in_index, std::memory_order_release);
    --count_;
  }

 private:
  using Link = std::atomic<LargeBlock*>;
  static constexpr std::size_t first_size = 4096;
  static constexpr std::size_t buckets_per_block = 2;

  struct Table {
    explicit Table(std::size_t size) : buckets(size), shift(std::countl_zero(size - 1)) {}

    Link& bucket_of(Address base) { return buckets[base * golden_ratio >> shift]; }
    void add(LargeBlock& block) {
      Link& bucket = bucket_of(block.base.get());
      block.next_in_index.store(bucket, std::memory_order_release);
      bucket.store(&block, std::memory_order_release);
    }

    std::vector<Link> buckets;
    int shift;
  };

  void grow() {
    Table* const old = current_;
    Table& larger =
        *tables_.emplace_back(std::make_unique<Table>(old == nullptr ? first_size : 4 * old->buckets.size()));
    for (std::size_t bucket = 0; old != nullptr && bucket < old->buckets.size(); ++bucket) {
      for (LargeBlock* next = old->buckets[bucket]; next != nullptr;)
        larger.add(*std::exchange(next, next->next_in_index.load()));
    }
    current_.store(&larger, std::memory_order_release);
  }

  std::atomic<Table*> current_{nullptr};
  std::vector<std::unique_ptr<Table>> tables_;
  std::size_t count_ = 0;
};

}  // namespace zemem
