// All that is kept for one pooled block, in 8 bytes of host memory.
#pragma once

#include <atomic>
#include <cstdint>

#include "support/units.hpp"

namespace zemem {

// From the lowest bit: live, freed, has extras, 22 bits of requested size, 39 bits of serial.
// All zero is a slot that was never handed out.
class BlockState {
 public:
  constexpr BlockState() = default;
  static constexpr BlockState live(Bytes size) { return BlockState(size << size_shift | live_bit); }

  constexpr bool is_live() const { return (bits_ & live_bit) != 0; }
  constexpr bool is_freed() const { return (bits_ & freed_bit) != 0; }
  // Live, with nothing kept for it elsewhere.
  constexpr bool is_plain() const { return (bits_ & (live_bit | extras_bit)) == live_bit; }
  constexpr Bytes size() const { return (bits_ >> size_shift) & ((1U << (serial_shift - size_shift)) - 1); }
  // 0 until the program first asks for the block's id.
  constexpr std::uint64_t serial() const { return bits_ >> serial_shift; }

  // Of a live block.
  constexpr BlockState freed() const { return BlockState(bits_ + (freed_bit - live_bit)); }
  constexpr BlockState with_extras() const { return BlockState(bits_ | extras_bit); }
  constexpr BlockState with_serial(std::uint64_t serial) const {
    return BlockState(bits_ | serial << serial_shift);
  }

 private:
  static constexpr std::uint64_t live_bit = 1;
  static constexpr std::uint64_t freed_bit = 2;
  static constexpr std::uint64_t extras_bit = 4;
  static constexpr unsigned size_shift = 3;
  static constexpr unsigned serial_shift = 25;

  constexpr explicit BlockState(std::uint64_t bits) : bits_(bits) {}

  std::uint64_t bits_ = 0;

  friend class BlockWord;
};

class BlockWord {
 public:
  BlockState load() const { return BlockState(bits_.load(std::memory_order_acquire)); }
  void store(BlockState state) { bits_.store(state.bits_, std::memory_order_release); }
  // Of two threads that free one block, exactly one gets true.
  bool replace(BlockState expected, BlockState desired) {
    return bits_.compare_exchange_strong(expected.bits_, desired.bits_, std::memory_order_acq_rel);
  }

  // Applies `change` if the block is live, and gives the state from before.
  template <typename Change>
  BlockState update_if_live(Change change) {
    BlockState state = load();
    while (state.is_live() && !replace(state, change(state))) state = load();
    return state;
  }

  // The words of a run that has gone are chained through their first, whose low bits then read as unused.
  BlockWord* link() const {
    return static_cast<BlockWord*>(pointer_to(bits_.load(std::memory_order_relaxed)));
  }
  void set_link(BlockWord* next) { bits_.store(address_of(next), std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> bits_{0};
};

// A slot that is out of its arena: in a thread's cache, or with the program.
struct Slot {
  Address address = 0;
  BlockWord* word = nullptr;
};

}  // namespace zemem
