#include "sanitizer/block_access.hpp"

#include <algorithm>
#include <cstring>

#include "support/best_effort.hpp"
#include "support/host_readable.hpp"

namespace zemem {
namespace {

constexpr Bytes smallest_probed_block = 2 * MiB;
// For each context and device. Each has a queue, a list and up to 1 MiB, and a burst of threads makes one
// each.
constexpr std::size_t most_idle_copiers = 16;

// Shared memory that has moved to a discrete device is left there: a touch would move it back.
bool is_on_host(const Block& block) {
  return block.owner.kind == Kind::host ||
         (block.owner.kind == Kind::shared && is_host_readable(block.range.base));
}

}  // namespace

Scan BlockAccess::with_copier(const Block& block, WorkMark& stalled,
                              FunctionRef<Scan(Copier&, Probe)> transfer) {
  if (block.owner.device == nullptr || block.context_state != ContextState::alive) return {Transfer::skipped};
  std::list<Copier> borrowed;
  std::list<Copier>* idle = nullptr;
  Scan scan{Transfer::skipped};
  best_effort([&] {
    {
      const LockGuard guard(lock_);
      idle = &idle_[block.context][block.owner.device];
      if (!idle->empty()) borrowed.splice(borrowed.end(), *idle, idle->begin());
    }
    Copier& copier = borrowed.empty() ? borrowed.emplace_back(work_, block.context, *block.owner.device)
                                      : borrowed.front();
    scan = transfer(copier,
                    block.extent.size < smallest_probed_block ? Probe::first_time_only : Probe::every_time);
    if (scan.transfer == Transfer::stalled) stalled.add(copier.latest());
    if (copier.copies_do_nothing() && !has_told_.exchange(true)) {
      log_.write(
          LogLevel::warn,
          "this driver's copies do not execute, so red zones, poison and --fill are off for memory on the "
          "device");
    }
  });
  if (borrowed.empty()) return scan;
  std::unique_lock guard(lock_);
  // To close a stalled one would mean to wait for it again.
  if (idle->size() < most_idle_copiers || scan.transfer != Transfer::done)
    idle->splice(idle->begin(), borrowed);
  guard.unlock();
  close(borrowed);
  return scan;
}

void BlockAccess::close(std::list<Copier>& copiers) {
  copiers.remove_if([](Copier& copier) { return copier.close(); });
  if (copiers.empty()) return;
  const LockGuard guard(lock_);
  abandoned_.splice(abandoned_.end(), copiers);
}

Transfer BlockAccess::fill(const Block& block, std::span<const Range> ranges, std::byte value,
                           WorkMark& stalled) {
  if (!is_on_host(block)) {
    return with_copier(block, stalled,
                       [&](Copier& copier, Probe probe) {
                         return Scan{copier.fill(block.range.base, ranges, value, probe)};
                       })
        .transfer;
  }
  for (const Range& range : ranges) std::memset(pointer_to(range.base), static_cast<int>(value), range.size);
  return Transfer::done;
}

std::optional<Address> BlockAccess::first_change(const Block& block, Range range, std::byte expected,
                                                 WorkMark& stalled) {
  if (range.size == 0) return std::nullopt;
  if (!is_on_host(block)) {
    return with_copier(block, stalled,
                       [&](Copier& copier, Probe probe) {
                         return copier.scan(block.range.base, range, expected, probe);
                       })
        .first_change;
  }
  const auto offset =
      first_difference({static_cast<const std::byte*>(pointer_to(range.base)), range.size}, expected);
  return offset ? std::optional(range.base + *offset) : std::nullopt;
}

void BlockAccess::close_context(ze_context_handle_t context) {
  std::unique_lock guard(lock_);
  const auto own = idle_.extract(context);
  guard.unlock();
  if (!own) return;
  for (auto& [device, copiers] : own.mapped()) close(copiers);
}

void BlockAccess::restart_in_child() {
  for (auto& [context, by_device] : idle_) {
    for (auto& [device, copiers] : by_device) abandoned_.splice(abandoned_.end(), copiers);
  }
}

}  // namespace zemem
