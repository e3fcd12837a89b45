#include "sanitizer/quarantine.hpp"

#include <algorithm>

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
  return round_up(block.segment.size, block.is_guarded ? page_size : driver_page_size);
}

// Adds this many live and quarantined blocks like the given one.
void Quarantine::count(const Block& block, int live, int quarantined) {
  if (!block.is_in_slab()) {
    cost_ += quarantined * static_cast<std::int64_t>(cost_of_own_segment(block));
    return;
  }
  SlabUse& use = slabs_[block.slab_identity()];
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

void Quarantine::insert(const QuarantineEntry& entry, int live) {
  const LockGuard guard(lock_);
  // All that can throw comes first.
  count(entry.block, 0, 0);
  auto& of_context = by_context_[entry.block.context];
  if (spare_.empty()) spare_.emplace_back();

  Node& node = spare_.front() = {entry, spare_.begin()};
  nodes_.splice(nodes_.end(), spare_);
  of_context.push_front(node);
  if (entry.is_in_use) in_use_.push_front(node);
  count(entry.block, live, 1);
}

void Quarantine::admit(const QuarantineEntry& entry) { insert(entry, -1); }

void Quarantine::put_back(const QuarantineEntry& entry) { insert(entry, 0); }

QuarantineEntry Quarantine::remove(Node& node, OnTaken on_taken) {
  on_taken(node.entry.block);
  by_context_.at(node.entry.block.context).remove(node);
  if (node.entry.is_in_use) in_use_.remove(node);
  count(node.entry.block, 0, -1);
  spare_.clear();
  spare_.splice(spare_.end(), nodes_, node.place);
  if (!nodes_.empty()) prefetch(nodes_.front().entry.block.extent);
  return node.entry;
}

std::optional<QuarantineEntry> Quarantine::take_excess(OnTaken on_taken) {
  const LockGuard guard(lock_);
  assert(!nodes_.empty() || cost_ == 0);
  if (nodes_.size() <= most_blocks && cost_ <= most_bytes) return std::nullopt;
  return remove(nodes_.front(), on_taken);
}

std::optional<QuarantineEntry> Quarantine::take_oldest(ze_context_handle_t context, OnTaken on_taken) {
  const LockGuard guard(lock_);
  if (context == nullptr)
    return nodes_.empty() ? std::nullopt : std::optional(remove(nodes_.front(), on_taken));
  const auto found = by_context_.find(context);
  if (found == by_context_.end()) return std::nullopt;
  if (!found->second.empty()) return remove(*found->second.last(), on_taken);
  by_context_.erase(found);
  return std::nullopt;
}

std::optional<WorkMark> Quarantine::awaited_work() {
  const LockGuard guard(lock_);
  return in_use_.empty() ? std::nullopt : std::optional(in_use_.last()->entry.plan.work);
}

std::optional<QuarantineEntry> Quarantine::take_unused(const Progress& progress, OnTaken on_taken) {
  const LockGuard guard(lock_);
  if (in_use_.empty() || !progress.has_ended(in_use_.last()->entry.plan.work)) return std::nullopt;
  return remove(*in_use_.last(), on_taken);
}

std::size_t Quarantine::size() {
  const LockGuard guard(lock_);
  return nodes_.size();
}

Bytes Quarantine::cost() {
  const LockGuard guard(lock_);
  return cost_;
}

}  // namespace zemem
