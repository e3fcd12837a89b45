// A hash map of words whose readers take no lock and write nothing, so that they scale over threads.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

namespace zemem {

inline constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;

// Mixes a word into a hash. The result is never 0, so it can be used as a key.
inline std::uint64_t mix_hash(std::uint64_t hash, std::uint64_t word) {
  return std::rotl((hash ^ word) * golden_ratio, 29) | std::uint64_t{1} << 63;
}

// 0 is not a valid key, and as a value it means absent. The owner must let only one thread write at a time. A
// key never moves from its slot, and an outgrown table is never freed, because a reader may still be using
// it.
class ReadMostlyMap {
 public:
  ReadMostlyMap() { grow(); }

  std::uint64_t find(std::uint64_t key) const {
    const Slot* slot = current_.load(std::memory_order_acquire)->probe(key).holding;
    return slot == nullptr ? 0 : slot->value.load(std::memory_order_acquire);
  }

  void set(std::uint64_t key, std::uint64_t value) {
    if (2 * keys_ >= tables_.back()->slots.size()) grow();
    keys_ += tables_.back()->put(key, value) ? 1 : 0;
  }

  void clear_values() {
    for (Slot& slot : tables_.back()->slots) slot.value.store(0, std::memory_order_relaxed);
  }

  std::size_t key_count() const { return keys_; }

 private:
  struct Slot {
    std::atomic<std::uint64_t> key{0};
    std::atomic<std::uint64_t> value{0};
  };

  struct Table {
    explicit Table(std::size_t size) : slots(size), mask(size - 1), shift(std::countl_zero(mask)) {}

    // One of the two is set: the slot that holds the key, or the one where it would go.
    struct Probe {
      Slot* holding;
      Slot* vacant;
    };
    Probe probe(std::uint64_t key) {
      for (std::size_t index = key * golden_ratio >> shift;; index = (index + 1) & mask) {
        const std::uint64_t present = slots[index].key.load(std::memory_order_acquire);
        if (present == key) return {&slots[index], nullptr};
        if (present == 0) return {nullptr, &slots[index]};
      }
    }

    // True if the key is new.
    bool put(std::uint64_t key, std::uint64_t value) {
      const auto [holding, vacant] = probe(key);
      (holding != nullptr ? holding : vacant)->value.store(value, std::memory_order_release);
      if (vacant != nullptr) vacant->key.store(key, std::memory_order_release);
      return vacant != nullptr;
    }

    std::vector<Slot> slots;
    std::size_t mask;
    int shift;
  };

  void grow() {
    constexpr std::size_t first_size = 512;
    auto larger = std::make_unique<Table>(tables_.empty() ? first_size : 2 * tables_.back()->slots.size());
    if (!tables_.empty()) {
      for (const Slot& slot : tables_.back()->slots) {
        if (slot.key != 0) larger->put(slot.key, slot.value);
      }
    }
    tables_.push_back(std::move(larger));
    current_.store(tables_.back().get(), std::memory_order_release);
  }

  std::atomic<Table*> current_{nullptr};
  std::vector<std::unique_ptr<Table>> tables_;
  std::size_t keys_ = 0;
};

}  // namespace zemem
