#include "telemetry/failure_log.hpp"

#include <cstdlib>

#include "support/clock.hpp"

namespace zemem {
namespace {

// After the first few copies, copying the pools takes at most a tenth of the time.
constexpr unsigned unconditional_copies = 8;
constexpr double time_per_copy = 10;

// Whether over a sixteenth of the memory has gone from some call sites to others, or been given up. Estimates
// also change by chance, so their changes count for a quarter.
bool have_changed(const std::vector<snapshot::Site>& before, const std::vector<snapshot::Site>& now) {
  const auto weight_of = [](const snapshot::Site& site) {
    return static_cast<std::int64_t>(site.bytes / (site.estimated ? 4 : 1));
  };
  std::map<snapshot::StackIndex, std::int64_t> losses;
  std::int64_t total = 0;
  for (const snapshot::Site& site : before) {
    losses[site.stack] += weight_of(site);
    total += static_cast<std::int64_t>(site.bytes);
  }
  for (const snapshot::Site& site : now) losses[site.stack] -= weight_of(site);
  std::int64_t lost = 0;
  std::int64_t gained = 0;
  for (const auto& [stack, bytes] : losses) (bytes > 0 ? lost : gained) += std::abs(bytes);
  return std::max(lost, gained) > total / 16;
}

}  // namespace

bool FailureLog::may_copy_pools(snapshot::DeviceIndex device, double seconds) {
  const LockGuard guard(lock_);
  return copies_ < unconditional_copies || seconds >= next_copy_at_ || !memories_.contains(device);
}

unsigned FailureLog::add(snapshot::Profile profile, snapshot::Failure failure,
                         FunctionRef<std::vector<snapshot::Pool>()> copy_pools) {
  const double seconds = profile.seconds;
  std::shared_ptr<const std::vector<snapshot::Pool>> pools;
  if (may_copy_pools(profile.device, seconds))
    pools = std::make_shared<std::vector<snapshot::Pool>>(copy_pools());
  const double cost = seconds_since_start() - seconds;

  const LockGuard guard(lock_);
  Failures& memory = memories_[profile.device];
  if (pools) {
    ++copies_;
    next_copy_at_ = seconds + time_per_copy * cost;
    memory.latest.pools = std::move(pools);
    memory.pools_seconds = seconds;
  }
  const bool is_first = memory.count == 0;
  if (is_first ||
      (memory.holder_changes < most_holder_changes && have_changed(memory.printed_sites, profile.sites))) {
    memory.printed_sites = profile.sites;
    memory.holder_changes += is_first ? 0 : 1;
  }
  failure.number = memory.count + 1;
  failure.pools_seconds = memory.pools_seconds;
  profile.moment = snapshot::failure_moment;
  profile.failure = std::move(failure);
  memory.latest.profile = std::move(profile);
  if (is_first) memory.first = memory.latest;
  ++memory.count;
  ++count_;
  latest_memory_ = memory.latest.profile.device;
  return memory.holder_changes;
}

std::optional<snapshot::Profile> FailureLog::latest() {
  const LockGuard guard(lock_);
  const auto memory = memories_.find(latest_memory_);
  if (memory == memories_.end()) return std::nullopt;
  const snapshot::Profile& profile = memory->second.latest.profile;
  return snapshot::Profile{.device = profile.device, .seconds = profile.seconds, .failure = profile.failure};
}

std::vector<snapshot::Profile> FailureLog::profiles(snapshot::DeviceIndex device) {
  std::vector<Entry> entries;
  {
    const LockGuard guard(lock_);
    const auto memory = memories_.find(device);
    if (memory == memories_.end()) return {};
    if (memory->second.count > 0) entries.push_back(memory->second.first);
    if (memory->second.count > 1) entries.push_back(memory->second.latest);
  }
  std::vector<snapshot::Profile> profiles;
  for (Entry& entry : entries) {
    if (entry.profile.failure && entry.pools) entry.profile.failure->pools = *entry.pools;
    profiles.push_back(std::move(entry.profile));
  }
  return profiles;
}

std::vector<snapshot::Profile> FailureLog::unprinted() {
  const LockGuard guard(lock_);
  std::vector<snapshot::Profile> profiles;
  for (const auto& [device, memory] : memories_) {
    if (have_changed(memory.printed_sites, memory.latest.profile.sites))
      profiles.push_back(memory.latest.profile);
  }
  return profiles;
}

void FailureLog::restart_in_child() {
  memories_.clear();
  count_ = 0;
}

}  // namespace zemem
