// The return addresses on the calling thread's stack, from libunwind or from libgcc.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <span>
#include <vector>

#include "diagnostics/frequent_stacks.hpp"
#include "support/lock.hpp"

namespace zemem {

// Room for a stack's frames, and for those of the layer, the loader and an interpreter, which it leaves out.
inline constexpr std::size_t most_unwound_frames = 512;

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

  // Once a library that was on a stack has been unloaded. libunwind keeps the size of the frame at each
  // address, for good, and would crash on the frames of another library at those addresses.
  void forget_addresses() {
    is_cache_usable_ = false;
    ++unloads_;
  }

 private:
  // Held while unwinding, so that fork never copies an unwinder's or the dynamic linker's lock taken.
  struct alignas(64) Stripe {
    Lock lock{LockRank::unwinder};
    std::uint64_t unloads = 0;  // when `frequent` was last emptied
    FrequentStacks frequent;
  };
  Stripe& own_stripe();
  std::span<void* const> unwind_locked(Buffer& buffer);
  bool gives_thread_a_cache();

  std::atomic<bool> is_cache_usable_;
  pthread_key_t has_cache_key_{};
  std::atomic<unsigned> threads_with_cache_{0};
  std::atomic<std::uint64_t> unloads_{0};
  std::array<Stripe, 16> stripes_;
};

}  // namespace zemem
