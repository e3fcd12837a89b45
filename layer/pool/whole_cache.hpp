// Freed shared allocations of a discrete device, kept whole for the next request of their size.
// There a whole allocation migrates at once, so blocks must not share one.
#pragma once

#include <optional>
#include <vector>

#include "driver/submissions.hpp"
#include "pool/pool.hpp"

namespace zemem {

class WholeCache {
 public:
  static constexpr std::size_t most_entries = 128;
  static constexpr Bytes most_bytes = 8 * MiB;

  struct Entry {
    PoolKey key;
    Range range;
    Submissions::Mark on_host_during;
  };

  WholeCache() { entries_.reserve(most_entries + 1); }

  // What to ask the driver for, so that nearby sizes can follow each other.
  static constexpr Bytes capacity_for(Bytes size) { return round_up(size, page_size); }

  bool is_in_use() const { return is_in_use_.get(); }

  // `alignment` is 0 or a power of two.
  std::optional<Entry> take(const PoolKey& key, Bytes capacity, Bytes alignment) {
    const Bytes low_bits = alignment == 0 ? 0 : alignment - 1;
    return take_newest_if([&](const Entry& entry) {
      return entry.range.size == capacity && entry.key == key && (entry.range.base & low_bits) == 0;
    });
  }

  bool put_if_room(const Entry& entry) { return put(entry, most_entries, most_bytes); }
  // May pass the bounds by one entry; the caller then takes the excess.
  bool put(const Entry& entry) { return put(entry, most_entries + 1, most_bytes + entry.range.size); }

  // The oldest entry, while the cache is over its bounds.
  std::optional<Entry> take_excess() {
    const LockGuard guard(lock_);
    if (entries_.size() <= most_entries && bytes_ <= most_bytes) return std::nullopt;
    return remove(entries_.begin());
  }

  template <typename Matches>
  std::optional<Entry> take_newest_if(Matches matches) {
    const LockGuard guard(lock_);
    for (auto entry = entries_.end(); entry != entries_.begin();) {
      if (matches(*--entry)) return remove(entry);
    }
    return std::nullopt;
  }

 private:
  bool put(const Entry& entry, std::size_t entry_limit, Bytes byte_limit) {
    const LockGuard guard(lock_);
    if (entries_.size() >= entry_limit || bytes_ + entry.range.size > byte_limit) return false;
    entries_.push_back(entry);
    bytes_ += entry.range.size;
    is_in_use_.set(true);
    return true;
  }

  Entry remove(std::vector<Entry>::iterator at) {
    const Entry entry = *at;
    entries_.erase(at);
    bytes_ -= entry.range.size;
    return entry;
  }

  Lock lock_{LockRank::whole_cache};
  RelaxedAtomic<bool> is_in_use_;
  std::vector<Entry> entries_;  // oldest first
  Bytes bytes_ = 0;
};

}  // namespace zemem
