// The return addresses on the calling thread's stack, from libunwind or from libgcc.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <span>
#include <vector>

#include "support/lock.hpp"
#include "support/units.hpp"

namespace zemem {

// Room for a stack's frames, and for those of the layer, the loader and an interpreter, which it leaves out.
inline constexpr std::size_t most_unwound_frames = 512;

struct NativeFrame {
  Address return_address;
  Address stack_pointer;
};

class Unwinder {
 public:
  using Buffer = std::array<void*, most_unwound_frames>;

  Unwinder();
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder() { pthread_key_delete(has_cache_key_); }

  // A hash of the caller's return addresses, and never 0.
  std::uint64_t fingerprint();
  // Innermost first. On a thread with libunwind's cache, a few nanoseconds for each frame that it has had
  // before.
  std::span<void* const> unwind(Buffer& buffer);
  // The same, with each frame's place on the stack. It takes a hundred times as long.
  std::vector<NativeFrame> unwind_with_stack_pointers();

  // Call this when a library that was on a stack has been unloaded. libunwind remembers the frame size for
  // each code address for ever, and would crash on the frames of another library at the same addresses.
  void forget_addresses() { is_cache_usable_ = false; }

 private:
  // A thread holds one of these locks while it unwinds. fork takes them all, so a child never inherits a
  // locked mutex of libunwind, libgcc or the dynamic linker.
  struct alignas(64) Stripe {
    Lock lock{LockRank::unwinder};
  };
  Stripe& own_stripe();
  bool gives_thread_a_cache();

  std::atomic<bool> is_cache_usable_;
  pthread_key_t has_cache_key_{};
  std::atomic<unsigned> threads_with_cache_{0};
  std::array<Stripe, 16> stripes_;
};

}  // namespace zemem
