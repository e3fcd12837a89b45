// Freed blocks that are kept from reuse for a while, oldest first. The ledger has their details.
#pragma once

#include <deque>
#include <optional>

#include "check/block.hpp"

namespace zemem {

class Quarantine {
 public:
  static constexpr Bytes most_bytes = 64 * MiB;
  static constexpr std::size_t most_blocks = 8192;

  struct Inmate {
    Range extent;
    ze_context_handle_t context;
  };

  void admit(const Inmate& inmate) {
    const LockGuard guard(lock_);
    inmates_.push_back(inmate);
    bytes_ += inmate.extent.size;
  }

  // The oldest, while the quarantine is over its bounds.
  std::optional<Inmate> take_excess() {
    const LockGuard guard(lock_);
    if (inmates_.size() <= most_blocks && bytes_ <= most_bytes) return std::nullopt;
    const Inmate oldest = remove(inmates_.begin());
    if (!inmates_.empty()) prefetch(inmates_.front().extent);
    return oldest;
  }

  // The oldest of this context, or of any for null.
  std::optional<Inmate> take_oldest(ze_context_handle_t context) {
    const LockGuard guard(lock_);
    const auto found = std::ranges::find_if(
        inmates_, [&](const Inmate& inmate) { return context == nullptr || inmate.context == context; });
    return found == inmates_.end() ? std::nullopt : std::optional(remove(found));
  }

  std::size_t size() {
    const LockGuard guard(lock_);
    return inmates_.size();
  }

 private:
  // Its bytes are checked next, and have long left the cache. A prefetch never faults or migrates.
  // Inlined, as the compiler would drop a call that seems to have no effect.
  [[gnu::always_inline]] static void prefetch(Range extent) {
    for (Bytes offset = 0; offset < std::min(extent.size, 1 * KiB); offset += 64)
      __builtin_prefetch(pointer_to(extent.base + offset));
  }

  Inmate remove(const std::deque<Inmate>::iterator& at) {
    const Inmate inmate = *at;
    inmates_.erase(at);
    bytes_ -= inmate.extent.size;
    return inmate;
  }

  Lock lock_{LockRank::table};
  std::deque<Inmate> inmates_;
  Bytes bytes_ = 0;
};

}  // namespace zemem
