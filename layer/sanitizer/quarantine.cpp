#include "sanitizer/quarantine.hpp"

#include <algorithm>

#include "sanitizer/guards.hpp"

namespace zemem {
namespace {

// The bytes of the next block to leave are checked soon, and have long left the CPU's caches. A prefetch
// never faults or migrates. Inlined, as the compiler would drop a call that seems to have no effect.
[[gnu::always_inline]] inline void prefetch(Range extent) {
  for (Bytes offset = 0; offset < std::min(extent.size, 1 * KiB); offset += 64)
    __builtin_prefetch(pointer_to(extent.base + offset));
}

}  // namespace

Bytes Quarantine::cost_of_own_segment(const Block& block) {
  return round_up(block.segment.size, is_guarded(block) ? page_size : driver_page_size);
}

// Adds this many live and quarantined blocks like the given one.
void Quarantine::count(const Block& block, int live, int quarantined) {
  if (block.slab == nullptr) {
    cost_ += quarantined * static_cast<std::int64_t>(cost_of_own_segment(block));
    return;
  }
  SlabUse& use = slabs_[block.slab];
  const auto cost_of_slab = [&]() -> Bytes {
    return use.quarantined_bytes != 0 && use.live_blocks <= 0 ? block.segment.size : use.quarantined_bytes;
  };
  cost_ -= cost_of_slab();
  use.live_blocks += live;
  use.quarantined_bytes += quarantined * static_cast<std::int64_t>(block.extent.size);
  cost_ += cost_of_slab();
}

void Quarantine::note_live(const Block& block) {
  const LockGuard guard(lock_);
  count(block, 1, 0);
}

void Quarantine::note_freed(const Block& block) {
  const LockGuard guard(lock_);
  count(block, -1, 0);
}

void Quarantine::admit(QuarantineEntry entry) {
  const LockGuard guard(lock_);
  count(entry.block, 0, 0);
  count(entries_.emplace_back(std::move(entry)).block, -1, 1);
  if (entries_.back().awaits_seal) ++awaiting_seal_;
}

void Quarantine::put_back(QuarantineEntry entry) {
  const LockGuard guard(lock_);
  count(entries_.emplace_back(std::move(entry)).block, 0, 1);
  if (entries_.back().awaits_seal) ++awaiting_seal_;
}

QuarantineEntry Quarantine::remove(const std::deque<QuarantineEntry>::iterator& at, OnTaken on_taken) {
  on_taken(at->block);
  QuarantineEntry entry = std::move(*at);
  entries_.erase(at);
  count(entry.block, 0, -1);
  if (entry.awaits_seal) --awaiting_seal_;
  if (!entries_.empty()) prefetch(entries_.front().block.extent);
  return entry;
}

std::optional<QuarantineEntry> Quarantine::take_excess(OnTaken on_taken) {
  const LockGuard guard(lock_);
  assert(!entries_.empty() || cost_ == 0);
  if (entries_.size() <= most_blocks && cost_ <= most_bytes) return std::nullopt;
  return remove(entries_.begin(), on_taken);
}

std::optional<QuarantineEntry> Quarantine::take_oldest(ze_context_handle_t context, OnTaken on_taken) {
  const LockGuard guard(lock_);
  const auto found = std::ranges::find_if(entries_, [&](const QuarantineEntry& entry) {
    return context == nullptr || entry.block.context == context;
  });
  return found == entries_.end() ? std::nullopt : std::optional(remove(found, on_taken));
}

std::optional<QuarantineEntry> Quarantine::take_sealable(OnTaken on_taken) {
  const LockGuard guard(lock_);
  // They are among the newest.
  auto entry = entries_.end();
  for (std::size_t left = awaiting_seal_; left != 0;) {
    if (!(--entry)->awaits_seal) continue;
    if (entry->work.has_ended()) return remove(entry, on_taken);
    --left;
  }
  return std::nullopt;
}

std::size_t Quarantine::size() {
  const LockGuard guard(lock_);
  return entries_.size();
}

Bytes Quarantine::cost() {
  const LockGuard guard(lock_);
  return cost_;
}

}  // namespace zemem
