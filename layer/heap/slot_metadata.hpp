// The state of one block, in 8 bytes of host memory. Every block has this, in a slab or not.
#pragma once

#include <atomic>
#include <bit>
#include <cassert>
#include <cstdint>

#include "work/progress.hpp"

namespace zemem {

// A value of SlotMetadata. All zero is a slot that was never handed out. From the lowest bit:
//
//    1  live
//    1  freed
//    1  the side table has attributes for the block
//    1  the program has made the block resident on its own device
//    4  where the block starts in its slot: 0, or the power of two 256 << n
//   22  the requested size of a block in a slab
//    1  the program has asked for the block's id
//   33  if so, a serial number for that id; else the latest ticket when a block in a slab was allocated
class SlotState {
 public:
  static constexpr unsigned serial_bits = 33;

  constexpr SlotState() = default;
  // A ticket that is too large loses its high bits. The block then seems older than it is, which is safe.
  static constexpr SlotState live(Bytes size, Ticket born = 0) {
    return SlotState(born << serial_shift | size << size_shift | live_bit);
  }

  constexpr bool is_live() const { return (bits_ & live_bit) != 0; }
  constexpr bool is_freed() const { return (bits_ & freed_bit) != 0; }
  constexpr bool has_attributes() const { return (bits_ & attributes_bit) != 0; }
  constexpr bool is_resident() const { return (bits_ & resident_bit) != 0; }
  // Live, at the start of its slot and with nothing in the side table: what the fast paths can handle.
  constexpr bool is_plain() const { return (bits_ & (live_bit | attributes_bit | offset_mask)) == live_bit; }
  constexpr Bytes offset() const {
    const unsigned code = (bits_ & offset_mask) >> offset_shift;
    return code == 0 ? 0 : offset_base << code;
  }
  constexpr Bytes size() const { return (bits_ & (serial_bit - 1)) >> size_shift; }
  constexpr bool has_serial() const { return (bits_ & serial_bit) != 0; }
  constexpr std::uint64_t serial() const { return bits_ >> serial_shift; }
  constexpr Ticket born() const { return has_serial() ? 0 : bits_ >> serial_shift; }

  // These two go from live to freed and back.
  constexpr SlotState freed() const { return SlotState(bits_ + (freed_bit - live_bit)); }
  constexpr SlotState revived() const { return SlotState(bits_ - (freed_bit - live_bit)); }
  constexpr SlotState with_attributes(bool is_on = true) const { return with(attributes_bit, is_on); }
  constexpr SlotState with_residency(bool is_on = true) const { return with(resident_bit, is_on); }
  constexpr SlotState with_offset(Bytes offset) const {
    assert(offset == 0 ||
           (std::has_single_bit(offset) && offset > offset_base && offset <= offset_base << 15));
    return SlotState(bits_ |
                     (offset == 0 ? 0 : Bytes(std::countr_zero(offset / offset_base)) << offset_shift));
  }
  constexpr SlotState with_serial(std::uint64_t serial) const {
    return SlotState((bits_ & (serial_bit - 1)) | serial_bit | serial << serial_shift);
  }

 private:
  static constexpr std::uint64_t live_bit = 1;
  static constexpr std::uint64_t freed_bit = 2;
  static constexpr std::uint64_t attributes_bit = 4;
  static constexpr std::uint64_t resident_bit = 8;
  static constexpr unsigned offset_shift = 4;
  static constexpr std::uint64_t offset_mask = 0xf << offset_shift;
  static constexpr Bytes offset_base = 256;
  static constexpr unsigned size_shift = 8;
  static constexpr unsigned serial_shift = 64 - serial_bits;
  static constexpr std::uint64_t serial_bit = std::uint64_t{1} << (serial_shift - 1);

  constexpr explicit SlotState(std::uint64_t bits) : bits_(bits) {}
  constexpr SlotState with(std::uint64_t bit, bool is_on) const {
    return SlotState(is_on ? bits_ | bit : bits_ & ~bit);
  }

  std::uint64_t bits_ = 0;

  friend class SlotMetadata;
};

class SlotMetadata {
 public:
  SlotState load(std::memory_order order = std::memory_order_acquire) const {
    return SlotState(bits_.load(order));
  }
  void store(SlotState state) { bits_.store(state.bits_, std::memory_order_release); }
  // Of two threads that free one block, exactly one gets true.
  bool replace(SlotState expected, SlotState desired) {
    return bits_.compare_exchange_strong(expected.bits_, desired.bits_);
  }

  // Applies `change` if the block is live, and gives the state from before.
  template <typename Change>
  SlotState update_if_live(Change change) {
    SlotState state = load();
    while (state.is_live() && !replace(state, change(state))) state = load();
    return state;
  }

  // The metadata of a run that has gone waits for reuse in a list, linked through its first entry. A
  // pointer's three low bits are zero, so a lookup that races with that reads the slot as unused.
  SlotMetadata* link() const {
    return static_cast<SlotMetadata*>(pointer_to(bits_.load(std::memory_order_relaxed)));
  }
  void set_link(SlotMetadata* next) { bits_.store(address_of(next), std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> bits_{0};
};

// A slot that is out of its arena: in a thread's cache, or with the program.
struct Slot {
  Address address = 0;
  SlotMetadata* metadata = nullptr;
};

}  // namespace zemem
