// Recognises a stack that keeps coming, without an unwind.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "support/units.hpp"

namespace zemem {

struct NativeFrame {
  Address return_address;
  Address stack_pointer;
};

// On x86-64 a call leaves its return address just below the caller's stack pointer. If an unwind would start
// at the same place as before, and every one of those words is the same, it would find the same frames. It
// has no lock of its own.
class FrequentStacks {
 public:
  // `start` is the stack pointer of the innermost frame. Gives the key that the stack was added with, or 0.
  // It stops at the first word that differs, and so reads only frames that exist.
  __attribute__((no_sanitize("address"))) std::uint64_t find(Address start) const {
    for (const Entry& entry : entries_) {
      if (entry.start != start) continue;
      auto frame = entry.frames.begin();
      while (frame != entry.frames.end() && word_below(frame->stack_pointer) == frame->return_address)
        ++frame;
      if (frame == entry.frames.end()) return entry.key;
    }
    return 0;
  }

  // Counts a stack that was not found. To learn its frames' places costs a hundred unwinds, so only a few are
  // worth that, and those that come most often are the likeliest to be chosen.
  bool is_worth_adding() { return ++misses_ % misses_per_addition == 0; }

  // For the whole of the calling thread's stack, innermost first. One that passes through a signal handler,
  // or is of another kind of processor, is left out.
  __attribute__((no_sanitize("address"))) void add(std::span<const NativeFrame> frames, std::uint64_t key) {
    Address below = 0;
    for (const NativeFrame& frame : frames) {
      if (frame.stack_pointer <= below || word_below(frame.stack_pointer) != frame.return_address) return;
      below = frame.stack_pointer;
    }
    if (frames.empty()) return;
    entries_[additions_++ % entries_.size()] = {
        frames.front().stack_pointer, key, {frames.begin(), frames.end()}};
  }

 private:
  // A prime, so that a loop over several call sites does not always offer the same one.
  static constexpr unsigned misses_per_addition = 251;

  struct Entry {
    Address start = 0;
    std::uint64_t key = 0;
    std::vector<NativeFrame> frames;
  };

  [[gnu::always_inline]] __attribute__((no_sanitize("address"))) static Address word_below(
      Address stack_pointer) {
    return static_cast<const Address*>(pointer_to(stack_pointer))[-1];
  }

  std::array<Entry, 16> entries_;
  unsigned misses_ = 0;
  unsigned additions_ = 0;
};

}  // namespace zemem
