#include "telemetry/site_table.hpp"

#include <algorithm>
#include <cmath>

namespace zemem {
namespace {

snapshot::GrowthSample sample_of(double seconds, const std::vector<snapshot::Site>& largest_first) {
  snapshot::GrowthSample sample{seconds};
  sample.largest.reserve(std::min(largest_first.size(), SiteTable::most_sites_in_sample));
  for (const snapshot::Site& site : largest_first) {
    if (sample.largest.size() < SiteTable::most_sites_in_sample) {
      sample.largest.push_back({site.stack, site.bytes, site.estimated});
    } else {
      sample.other_bytes += site.bytes;
    }
  }
  return sample;
}

}  // namespace

void SiteTable::apply(const SiteChange& change, const snapshot::Usage& usage, double seconds) {
  seconds = std::max(seconds, changed_at_);
  // The sample is of the state before this change, so that a long quiet stretch is always in the history.
  if (seconds >= next_sample_at_ && !sites_.empty()) {
    add_sample();
    next_sample_at_ = seconds + spacing_;
  }
  // The peak is that of the exact count. The sum of the estimates would peak where their error is largest.
  // Blocks that were not sampled may have made a peak since the last change, when the sites stood as they do
  // now.
  const bool makes_peak = change.bytes > 0 && usage.requested >= usage.peak_requested;
  if (!makes_peak) note_peak(usage);

  const std::uint64_t key = static_cast<std::uint64_t>(change.stack) << 8 | index_of(change.kind);
  Site& site = sites_.try_emplace(key, Site{change.stack, change.kind}).first->second;
  site.saved = at_peak(site);
  site.saved_for_peak = peak_count_;
  site.now = {site.now.bytes + change.bytes, site.now.blocks + change.blocks};
  site.estimated = site.estimated || change.estimated;
  changed_at_ = seconds;
  if (makes_peak) note_peak(usage);
}

void SiteTable::note_peak(const snapshot::Usage& usage) {
  if (usage.peak_requested <= peak_requested_) return;
  ++peak_count_;
  peak_requested_ = usage.peak_requested;
  held_at_peak_ = std::max(usage.held, usage.peak_requested);
  peak_at_ = changed_at_;
}

template <typename LevelOf>
std::vector<snapshot::Site> SiteTable::sites_by(LevelOf level_of) const {
  std::vector<snapshot::Site> sites;
  for (const auto& [key, site] : sites_) {
    const Level level = level_of(site);
    if (level.bytes <= 0) continue;
    sites.push_back({as_index(site.stack), std::string(name_of(site.kind)), static_cast<Bytes>(level.bytes),
                     static_cast<std::uint64_t>(std::max(std::llround(level.blocks), 1LL)), site.estimated});
  }
  std::ranges::sort(sites, {}, [](const snapshot::Site& site) { return std::pair(~site.bytes, site.stack); });
  return sites;
}

snapshot::Profile SiteTable::live(const snapshot::Usage& usage, double seconds) const {
  return {{},         snapshot::live_moment,
          seconds,    usage.requested,
          usage.held, sites_by([](const Site& site) { return site.now; })};
}

snapshot::Profile SiteTable::peak(const snapshot::Usage& usage) {
  note_peak(usage);
  return {
      {}, snapshot::peak_moment, peak_at_, peak_requested_, held_at_peak_, sites_by([this](const Site& site) {
        return at_peak(site);
      })};
}

snapshot::GrowthSample SiteTable::latest_sample() const { return sample_of(changed_at_, live({}, 0).sites); }

void SiteTable::add_sample() {
  while (samples_.size() >= most_samples) {
    // Drops each sample that is soon replaced and that closely follows the last one kept.
    spacing_ *= 2;
    std::size_t kept = 1;
    for (std::size_t index = 1; index < samples_.size(); ++index) {
      const double seconds = samples_[index].seconds;
      const double until = index + 1 < samples_.size() ? samples_[index + 1].seconds : changed_at_;
      if (until - seconds >= spacing_ || seconds - samples_[kept - 1].seconds >= spacing_)
        std::swap(samples_[kept++], samples_[index]);
    }
    samples_.resize(kept);
  }
  samples_.push_back(latest_sample());
}

std::vector<snapshot::GrowthSample> SiteTable::growth() const {
  if (sites_.empty()) return {};
  std::vector<snapshot::GrowthSample> samples = samples_;
  samples.push_back(latest_sample());
  // The peak may have come and gone between two samples.
  const auto later = std::ranges::lower_bound(samples, peak_at_, {}, &snapshot::GrowthSample::seconds);
  if (later->seconds != peak_at_)
    samples.insert(later, sample_of(peak_at_, sites_by([this](const Site& site) { return at_peak(site); })));
  return samples;
}

}  // namespace zemem
