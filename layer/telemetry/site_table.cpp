#include "telemetry/site_table.hpp"

#include <algorithm>
#include <cmath>

namespace zemem {

void SiteTable::apply(const SiteChange& change, const snapshot::Usage& usage, double seconds) {
  seconds = std::max(seconds, changed_at_);
  // The sample is of the state before this change, so that a long quiet stretch is always in the history.
  if (seconds >= next_sample_at_ && !sites_.empty()) {
    while (sample_times_.size() >= most_samples) thin_samples();
    sample_times_.push_back(changed_at_);
    next_sample_at_ = seconds + spacing_;
  }
  // The exact count decides when the peak is, because the sum of the estimates would peak where their error
  // is largest. Unsampled blocks may have made a new peak since the last change, and the sites were then as
  // they are now.
  const bool makes_peak = change.bytes > 0 && usage.requested >= usage.peak_requested;
  if (!makes_peak) note_peak(usage);

  const std::uint64_t key = static_cast<std::uint64_t>(change.stack) << 8 | index_of(change.kind);
  Site& site = sites_.try_emplace(key, Site{change.stack, change.kind}).first->second;
  site.saved = at_peak(site);
  site.saved_for_peak = peak_count_;
  if (site.now_from_sample < sample_times_.size()) {
    add_step(site.steps, step_to(site.now, site.now_from_sample));
    site.now_from_sample = sample_times_.size();
  }
  site.now.bytes += change.bytes;
  site.now.blocks += change.blocks;
  const double variance = change.variance.square_bytes;
  site.now.variance += change.bytes > 0 ? variance : -variance;
  site.now.freed_variance += change.bytes > 0 ? 0 : variance;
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
  samples_before_peak_ = sample_times_.size();
}

template <typename LevelOf>
std::vector<snapshot::Site> SiteTable::sites_by(LevelOf level_of) const {
  std::vector<snapshot::Site> sites;
  for (const auto& [key, site] : sites_) {
    const Level level = level_of(site);
    if (level.bytes <= 0) continue;
    sites.push_back({as_index(site.stack),
                     std::string(name_of(site.kind)),
                     static_cast<Bytes>(level.bytes),
                     static_cast<std::uint64_t>(std::max(std::llround(level.blocks), 1LL)),
                     site.estimated,
                     {std::max(level.variance, 0.0)},
                     snapshot::Variance{level.freed_variance}});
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

SiteHistory::Step SiteTable::step_to(const Level& level, std::size_t sample) {
  if (level.bytes <= 0) return {sample};
  return {sample, static_cast<Bytes>(level.bytes), {std::max(level.variance, 0.0)}};
}

// A step replaces an earlier one for the same sample, and is left out if it changes nothing.
void SiteTable::add_step(std::vector<SiteHistory::Step>& steps, const SiteHistory::Step& step) {
  if (!steps.empty() && steps.back().sample == step.sample) steps.pop_back();
  if (step.bytes != (steps.empty() ? 0 : steps.back().bytes)) steps.push_back(step);
}

// Drops each sample that is soon replaced and that closely follows the last one kept.
void SiteTable::thin_samples() {
  spacing_ *= 2;
  std::vector<double> kept;
  std::vector<std::size_t> renumbered;  // for a dropped sample, the number of the next one that is kept
  kept.reserve(most_samples);
  renumbered.reserve(sample_times_.size() + 1);
  for (std::size_t index = 0; index < sample_times_.size(); ++index) {
    const double seconds = sample_times_[index];
    const double until = index + 1 < sample_times_.size() ? sample_times_[index + 1] : changed_at_;
    renumbered.push_back(kept.size());
    if (kept.empty() || until - seconds >= spacing_ || seconds - kept.back() >= spacing_)
      kept.push_back(seconds);
  }
  renumbered.push_back(kept.size());
  if (kept.size() == sample_times_.size()) return;

  // Nothing below allocates, so a lack of memory cannot leave the steps half renumbered.
  sample_times_ = std::move(kept);
  samples_before_peak_ = renumbered[samples_before_peak_];
  for (auto& [key, site] : sites_) {
    site.now_from_sample = renumbered[site.now_from_sample];
    std::size_t count = 0;
    for (SiteHistory::Step step : site.steps) {
      step.sample = renumbered[step.sample];
      if (count > 0 && site.steps[count - 1].sample == step.sample) --count;
      site.steps[count++] = step;
    }
    site.steps.resize(count);
  }
}

SampledSites SiteTable::history() const {
  if (sites_.empty()) return {};
  // The peak may have come and gone between two samples, so it gets one of its own.
  const std::size_t peak = samples_before_peak_;
  SampledSites history{sample_times_};
  history.seconds.push_back(changed_at_);
  const double earliest = peak == 0 ? 0 : history.seconds[peak - 1];
  const double peak_seconds = std::clamp(peak_at_, earliest, history.seconds[peak]);
  history.seconds.insert(history.seconds.begin() + static_cast<std::ptrdiff_t>(peak), peak_seconds);

  for (const auto& [key, site] : sites_) {
    std::vector<SiteHistory::Step> own = site.steps;
    add_step(own, step_to(site.now, site.now_from_sample));
    std::vector<SiteHistory::Step> steps;
    auto step = own.begin();
    for (; step != own.end() && step->sample < peak; ++step) steps.push_back(*step);
    const SiteHistory::Step before_peak = steps.empty() ? SiteHistory::Step{} : steps.back();
    add_step(steps, step_to(at_peak(site), peak));
    add_step(steps, {peak + 1, before_peak.bytes, before_peak.variance});
    for (; step != own.end(); ++step) add_step(steps, {step->sample + 1, step->bytes, step->variance});
    if (!steps.empty()) history.sites.push_back({as_index(site.stack), site.estimated, std::move(steps)});
  }
  return history;
}

}  // namespace zemem
