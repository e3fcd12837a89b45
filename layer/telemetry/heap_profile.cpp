#include "telemetry/heap_profile.hpp"

#include "support/clock.hpp"

namespace zemem {

void HeapProfile::add(const Block& block, std::int64_t bytes) {
  if (bytes == 0) return;
  // The table finds the peak from the statistics, so they must know of all that this thread did before.
  if (ThreadState* thread = this_thread_state) {
    const ThreadState::Access access(*thread);
    thread->publish();
  }
  const bool is_sampled = block.sample.weight != 0;
  const auto weight = static_cast<std::int64_t>(is_sampled ? block.sample.weight : block.range.size);
  const std::int64_t change = bytes > 0 ? weight : -weight;
  add(block.owner.device_index(),
      {is_sampled ? block.sample.stack : block.allocated_at, block.owner.kind, change,
       static_cast<double>(change) / static_cast<double>(block.range.size), is_sampled || block.is_estimate});
}

void HeapProfile::add(snapshot::DeviceIndex device, const SiteChange& change) {
  const LockGuard guard(lock_);
  SiteTable& table = tables_[device];
  table.apply(change, statistics_.totals(device).usage, seconds_since_start(table.precision_needed()));
}

snapshot::Profile HeapProfile::live(snapshot::DeviceIndex device) {
  const LockGuard guard(lock_);
  snapshot::Profile profile = tables_[device].live(statistics_.totals(device).usage, seconds_since_start());
  profile.device = device;
  return profile;
}

snapshot::Profile HeapProfile::peak(snapshot::DeviceIndex device) {
  const LockGuard guard(lock_);
  snapshot::Profile profile = tables_[device].peak(statistics_.totals(device).usage);
  profile.device = device;
  return profile;
}

std::vector<snapshot::GrowthSample> HeapProfile::growth(snapshot::DeviceIndex device) {
  const LockGuard guard(lock_);
  return tables_[device].growth();
}

}  // namespace zemem
