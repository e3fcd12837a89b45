#include "telemetry/heap_profile.hpp"

#include <cmath>
#include <utility>

#include "support/clock.hpp"

namespace zemem {
namespace {

// While the peak rises only a little, copying the pools takes at most a 50th of the time.
constexpr double time_per_peak_copy = 50;

bool is_near(Bytes earlier_peak, Bytes peak) { return peak <= earlier_peak + earlier_peak / 8; }

SiteChange site_change_of(const Block& block, bool is_allocation) {
  const bool is_sampled = block.sample.weight != 0;
  const auto weight = static_cast<std::int64_t>(is_sampled ? block.sample.weight : block.range.size);
  const std::int64_t bytes = is_allocation ? weight : -weight;
  const auto size = static_cast<double>(block.range.size);
  // A block's weight is its size on average, so weight * (weight - size) is its variance on average.
  const double variance = static_cast<double>(weight) * std::abs(static_cast<double>(weight) - size);
  return {is_sampled ? block.sample.stack : block.allocated_at,
          block.owner.kind,
          bytes,
          static_cast<double>(bytes) / size,
          is_sampled || block.is_estimate,
          {variance}};
}

}  // namespace

void HeapProfile::add(const Block& block, std::int64_t bytes) {
  if (bytes == 0) return;
  // The table finds the peak from the statistics, so they must know of all that this thread did before.
  if (ThreadState* thread = this_thread_state) {
    const ThreadState::Access access(*thread);
    thread->publish();
  }
  const snapshot::DeviceIndex device = block.owner.device_index();
  const LockGuard guard(lock_);
  ProfiledMemory& memory = memories_[device];
  const snapshot::Usage usage = statistics_.totals(device).usage;
  const double seconds = seconds_since_start(memory.table.precision_needed());
  memory.table.apply(site_change_of(block, bytes > 0), usage, seconds);
  if (bytes < 0) note_free(memory, usage.peak_requested, seconds);
}

void HeapProfile::note_free(ProfiledMemory& memory, Bytes peak, double seconds) {
  if (std::exchange(memory.peak_at_last_free, peak) == peak) return;
  if (is_near(memory.peak_of_pools, peak) && seconds < memory.next_copy_at) return;
  memory.peak_of_pools = peak;
  memory.wants_pools = true;
  wants_pools_ = true;
}

void HeapProfile::copy_pools_near_peaks(
    FunctionRef<std::vector<snapshot::Pool>(snapshot::DeviceIndex)> copy_pools) {
  std::vector<snapshot::DeviceIndex> devices;
  {
    const LockGuard guard(lock_);
    wants_pools_ = false;
    for (auto& [device, memory] : memories_) {
      if (std::exchange(memory.wants_pools, false)) devices.push_back(device);
    }
  }
  for (const snapshot::DeviceIndex device : devices) {
    const double start = seconds_since_start();
    auto copy = std::make_shared<const snapshot::PoolCopy>(snapshot::PoolCopy{start, copy_pools(device)});
    const LockGuard guard(lock_);
    memories_[device].pools.swap(copy);
    memories_[device].next_copy_at = start + time_per_peak_copy * (seconds_since_start() - start);
  }
}

snapshot::Profile HeapProfile::live(snapshot::DeviceIndex device) {
  const LockGuard guard(lock_);
  snapshot::Profile profile =
      memories_[device].table.live(statistics_.totals(device).usage, seconds_since_start());
  profile.device = device;
  return profile;
}

snapshot::Profile HeapProfile::peak(snapshot::DeviceIndex device) {
  snapshot::Profile profile;
  std::shared_ptr<const snapshot::PoolCopy> pools;
  {
    const LockGuard guard(lock_);
    ProfiledMemory& memory = memories_[device];
    const snapshot::Usage usage = statistics_.totals(device).usage;
    profile = memory.table.peak(usage);
    // If nothing was freed since the peak, the report's own pools are those of the peak.
    if (memory.peak_at_last_free == usage.peak_requested) pools = memory.pools;
  }
  profile.device = device;
  if (pools) profile.near_peak = *pools;
  return profile;
}

SampledSites HeapProfile::history(snapshot::DeviceIndex device) {
  const LockGuard guard(lock_);
  return memories_[device].table.history();
}

}  // namespace zemem
