#include "sanitizer/block_access.hpp"

#include <algorithm>
#include <cstring>

#include "support/best_effort.hpp"
#include "support/host_readable.hpp"

namespace zemem {
namespace {

constexpr Bytes smallest_probed_block = 2 * MiB;

// Shared memory that has moved to a discrete device is left there: a touch would move it back.
bool is_on_host(const Block& block) {
  return block.owner.kind == Kind::host ||
         (block.owner.kind == Kind::shared && is_host_readable(block.range.base));
}

}  // namespace

Scan BlockAccess::with_copier(const Block& block, WorkMark& stalled,
                              FunctionRef<Scan(Copier&, Probe)> transfer) {
  if (block.owner.device == nullptr || block.tenure != Tenure::current) return {Transfer::skipped};
  std::list<Copier> borrowed;
  {
    const LockGuard guard(lock_);
    const auto found = std::ranges::find_if(idle_, [&](const Copier& copier) {
      return copier.context() == block.context && &copier.device() == block.owner.device;
    });
    if (found != idle_.end()) borrowed.splice(borrowed.end(), idle_, found);
  }
  Scan scan{Transfer::skipped};
  best_effort([&] {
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
  const LockGuard guard(lock_);
  idle_.splice(idle_.begin(), borrowed);
  return scan;
}

Transfer BlockAccess::fill(const Block& block, std::span<const Range> ranges, std::byte value,
                           WorkMark& stalled) {
  if (!is_on_host(block)) {
    return with_copier(block, stalled,
                       [&](Copier& copier, Probe probe) { return Scan{copier.fill(ranges, value, probe)}; })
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
                       [&](Copier& copier, Probe probe) { return copier.scan(range, expected, probe); })
        .first_change;
  }
  const auto offset =
      first_difference({static_cast<const std::byte*>(pointer_to(range.base)), range.size}, expected);
  return offset ? std::optional(range.base + *offset) : std::nullopt;
}

void BlockAccess::close_context(ze_context_handle_t context) {
  std::list<Copier> closing;
  std::unique_lock guard(lock_);
  for (auto copier = idle_.begin(); copier != idle_.end();) {
    const auto here = copier++;
    if (here->context() == context) closing.splice(closing.end(), idle_, here);
  }
  guard.unlock();
  closing.remove_if([](Copier& copier) { return copier.close(); });
  guard.lock();
  abandoned_.splice(abandoned_.end(), closing);
}

}  // namespace zemem
