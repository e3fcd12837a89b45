#include "check/block_access.hpp"

#include <algorithm>
#include <cstring>

#include "support/host_readable.hpp"

namespace zemem {
namespace {

// Shared memory that has moved to a discrete device is left there: a touch would move it back.
bool is_on_host(const Block& block) {
  return block.owner.kind == Kind::host ||
         (block.owner.kind == Kind::shared && is_host_readable(block.extent.base));
}

Stake stake_in(const Block& block) { return block.extent.size < slab_size ? Stake::little : Stake::much; }

}  // namespace

Copier* BlockAccess::copier_for(const Block& block) {
  if (block.owner.device == nullptr || block.is_orphaned) return nullptr;
  const LockGuard guard(lock_);
  const auto known = std::ranges::find_if(
      copiers_, [&](const Copier& copier) { return copier.serves(block.context, *block.owner.device); });
  if (known != copiers_.end()) return &*known;
  try {
    const auto unused = std::ranges::find_if(copiers_, &Copier::is_unused);
    Copier& copier = unused != copiers_.end() ? *unused : copiers_.emplace_back();
    copier.open(block.context, *block.owner.device);
    return &copier;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void BlockAccess::note(Block& block, const Copier& copier, Transfer transfer) {
  block.has_copy_in_flight |= transfer == Transfer::stalled;
  if (copier.copies_do_nothing() && !has_told_.exchange(true)) {
    log_.write(LogLevel::warn,
               "this driver's copies do not execute, so red zones, poison and --fill are off for memory on "
               "the device");
  }
}

Transfer BlockAccess::fill(Block& block, std::span<const Range> ranges, std::byte value) {
  if (is_on_host(block)) {
    for (const Range& range : ranges)
      std::memset(pointer_to(range.base), static_cast<int>(value), range.size);
    return Transfer::done;
  }
  Copier* copier = copier_for(block);
  if (copier == nullptr) return Transfer::skipped;
  const Transfer transfer = copier->fill(ranges, value, stake_in(block));
  note(block, *copier, transfer);
  return transfer;
}

std::optional<Address> BlockAccess::first_change(Block& block, Range range, std::byte expected) {
  if (range.size == 0) return std::nullopt;
  if (is_on_host(block)) {
    const auto offset =
        first_difference({static_cast<const std::byte*>(pointer_to(range.base)), range.size}, expected);
    return offset ? std::optional(range.base + *offset) : std::nullopt;
  }
  Copier* copier = copier_for(block);
  if (copier == nullptr) return std::nullopt;
  const Scan scan = copier->scan(range, expected, stake_in(block));
  note(block, *copier, scan.transfer);
  return scan.first_change;
}

bool BlockAccess::is_settled(const Block& block) {
  if (!block.has_copy_in_flight) return true;
  Copier* copier = copier_for(block);
  return copier != nullptr && copier->is_settled();
}

void BlockAccess::close_context(ze_context_handle_t context) {
  const LockGuard guard(lock_);
  for (Copier& copier : copiers_) {
    if (copier.context() == context) copier.close();
  }
}

void BlockAccess::restart_in_child() {
  for (Copier& copier : copiers_) copier.abandon();
}

}  // namespace zemem
