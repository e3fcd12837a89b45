#include "telemetry/scopes.hpp"

#include <algorithm>

namespace zemem {

std::int64_t Scopes::update_peaks(Statistics* statistics) {
  if (statistics == nullptr) return 0;
  const Statistics::Level level = statistics->take_device_level();
  for (auto& [id, scope] : open_) scope.highest = std::max(scope.highest, level.peak);
  return level.now;
}

Scopes::Id Scopes::begin(Statistics* statistics) {
  const LockGuard guard(lock_);
  const std::int64_t live = update_peaks(statistics);
  open_.emplace(++latest_, Scope{.at_start = live, .highest = live});
  has_any_ = true;
  return latest_;
}

std::optional<Bytes> Scopes::peak_of(Id id, Statistics* statistics) {
  const LockGuard guard(lock_);
  const auto found = open_.find(id);
  if (found == open_.end()) return std::nullopt;
  update_peaks(statistics);
  return found->second.highest - found->second.at_start;
}

std::optional<std::vector<Scopes::Site>> Scopes::sites_of(Id id, Moment moment) {
  const LockGuard guard(lock_);
  const auto found = open_.find(id);
  if (found == open_.end()) return std::nullopt;
  const Scope& scope = found->second;
  std::vector<Site> sites;
  for (const auto& [key, holder] : scope.holders) {
    if (moment == Moment::peak && !holder.is_on_device) continue;
    const bool has_changed = moment == Moment::peak && holder.saved_for_peak == scope.peak_count;
    const Amount amount = has_changed ? holder.saved : holder.now;
    if (amount.blocks == 0) continue;
    sites.push_back(
        {key.first, key.second, static_cast<Bytes>(amount.bytes), static_cast<std::uint64_t>(amount.blocks)});
  }
  return sites;
}

bool Scopes::end(Id id) {
  const LockGuard guard(lock_);
  const bool was_open = open_.erase(id) != 0;
  has_any_ = !open_.empty();
  return was_open;
}

void Scopes::add(const Block& block, std::int64_t bytes) {
  // A sampled block is left out, or the sites would differ from run to run.
  if (!has_any_.load(std::memory_order_relaxed) || bytes == 0 || block.allocated_at == StackId::none) return;
  const LockGuard guard(lock_);
  for (auto& [id, scope] : open_) scope.add(block, bytes);
}

void Scopes::Scope::add(const Block& block, std::int64_t bytes) {
  const bool is_on_device = block.owner.device_index().has_value();
  if (bytes > 0 ? blocks.insert(block.identity()).second : blocks.erase(block.identity()) != 0) {
    Holder& holder = holders[{block.allocated_at, block.owner.kind}];
    holder.is_on_device = is_on_device;
    if (std::exchange(holder.saved_for_peak, peak_count) != peak_count) holder.saved = holder.now;
    holder.now.bytes += bytes;
    holder.now.blocks += bytes > 0 ? 1 : -1;
  }
  if (!is_on_device) return;
  if (seen.now + bytes > seen.peak) ++peak_count;
  seen.add(bytes, bytes);
}

Scopes& open_scopes() {
  static auto* const scopes = new Scopes;
  return *scopes;
}

}  // namespace zemem
