// Freed shared allocations of a discrete device, kept whole for the next request of their size.
// There a whole allocation migrates at once, so blocks must not share one.
#pragma once

#include <optional>
#include <vector>

#include "pool/pool.hpp"

namespace zemem {

class WholeCache {
 public:
  static constexpr std::size_t most_entries = 128;
  static constexpr Bytes most_bytes = 8 * MiB;

  struct Entry {
    PoolKey key;
    Range range;
  };

  WholeCache() { entries_.reserve(most_entries + 1); }

  // What to ask the driver for, so that nearby sizes can follow each other.
  static constexpr Bytes capacity_for(Bytes size) { return round_up(size, page_size); }

  std::optional<Range> take(const PoolKey& key, Bytes capacity, Bytes alignment) {
    const auto taken = take_newest_if([&](const Entry& entry) {
      return entry.range.size == capacity && entry.key == key &&
             (alignment == 0 || entry.range.base % alignment == 0);
    });
    return taken ? std::optional(taken->range) : std::nullopt;
  }

  // False if it is too crowded just now. The caller then takes the excess.
  bool put(const Entry& entry) {
    const Guard guard(lock_);
    if (entries_.size() > most_entries) return false;
    entries_.push_back(entry);
    bytes_ += entry.range.size;
    return true;
  }

  // The oldest entry, while the cache is over its bounds.
  std::optional<Entry> take_excess() {
    const Guard guard(lock_);
    if (entries_.size() <= most_entries && bytes_ <= most_bytes) return std::nullopt;
    return remove(entries_.begin());
  }

  template <typename Matches>
  std::optional<Entry> take_newest_if(Matches matches) {
    const Guard guard(lock_);
    const auto found = std::find_if(entries_.rbegin(), entries_.rend(), matches);
    return found == entries_.rend() ? std::nullopt : std::optional(remove(std::prev(found.base())));
  }

 private:
  Entry remove(std::vector<Entry>::iterator at) {
    const Entry entry = *at;
    entries_.erase(at);
    bytes_ -= entry.range.size;
    return entry;
  }

  Lock lock_{LockRank::table};
  std::vector<Entry> entries_;  // oldest first
  Bytes bytes_ = 0;
};

}  // namespace zemem
