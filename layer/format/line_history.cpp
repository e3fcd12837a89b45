#include "format/line_history.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

namespace zemem {
namespace {

// The sample after which the program only shuts down. It is the latest high point: a sample counts for more
// the later it is, so that a large buffer during start-up does not end the period.
std::size_t last_before_shutdown(std::span<const Bytes> totals) {
  const auto weight = [&](std::size_t sample) {
    return static_cast<double>(totals[sample]) * static_cast<double>(sample + 1);
  };
  std::size_t last = 0;
  for (std::size_t sample = 1; sample < totals.size(); ++sample) {
    if (weight(sample) > weight(last)) last = sample;
  }
  while (last > 0 && totals[last - 1] > totals[last]) --last;
  return last;
}

void rank_by_growth(std::vector<LineTrend>& lines) {
  std::ranges::stable_sort(lines, std::greater{}, [](const LineTrend& line) {
    return std::tuple(line.keeps_growing(), line.certain_growth(), line.trend.highest);
  });
}

}  // namespace

// Start-up ends at the knee of the curve: the sample that is furthest above a straight line from nothing to
// the period's end. Samples serve as the clock, because an idle or stalled program adds none.
GrowthPeriod find_growth_period(std::span<const Bytes> totals) {
  GrowthPeriod period{.last = last_before_shutdown(totals)};
  const auto end = static_cast<double>(totals[period.last]);
  const auto samples = static_cast<double>(period.last + 1);
  double kept = end;  // the least from this sample on, which leaves out temporary buffers
  double furthest = 0;
  for (std::size_t sample = period.last; sample-- > 0;) {
    kept = std::min(kept, static_cast<double>(totals[sample]));
    const auto before = static_cast<double>(sample + 1);
    const double above = kept - end * before / samples;
    const bool slows_to_half = kept / before >= 2 * (end - kept) / (samples - before);
    if (above > furthest && slows_to_half) {
      furthest = above;
      period.first = sample;
    }
  }
  return period;
}

Bytes Trend::certain_growth() const {
  const Bytes growth = to.bytes - std::min(to.bytes, from.bytes);
  return growth - std::min(growth, std::max(error, largest_fall));
}

Bytes LineTrend::certain_growth() const {
  return std::accumulate(
      callers.begin(), callers.end(), trend.certain_growth(),
      [](Bytes most, const LineTrend& caller) { return std::max(most, caller.certain_growth()); });
}

bool LineTrend::keeps_growing() const {
  return trend.keeps_growing() || (!callers.empty() && callers.front().keeps_growing());
}

Trend trend_of(std::span<const Amount> series, const GrowthPeriod& period) {
  Trend trend{period.first ? series[*period.first] : Amount{}, series[period.last]};
  trend.highest = std::ranges::max(series, {}, &Amount::bytes).bytes;
  const std::size_t first = period.first.value_or(0);
  const bool has_many_samples = period.last - first >= 10;
  trend.has_levelled_off = has_many_samples && trend.to.bytes <= series[(first + period.last) / 2].bytes;
  Bytes highest_so_far = 0;
  for (const Amount& amount : series.subspan(first, period.last + 1 - first)) {
    highest_so_far = std::max(highest_so_far, amount.bytes);
    trend.largest_fall = std::max(trend.largest_fall, highest_so_far - amount.bytes);
  }
  // Sites that never fell in many samples have kept their sampled blocks, so only the new blocks add error.
  const bool has_kept_blocks = trend.largest_fall == 0 && has_many_samples;
  const double from = trend.from.variance.square_bytes;
  const double to = trend.to.variance.square_bytes;
  trend.error = error_of({has_kept_blocks ? std::abs(to - from) : to + from});
  return trend;
}

LineHistory::LineHistory(std::vector<SiteHistory> sites, std::span<const Bytes> totals,
                         std::span<const snapshot::Stack> stacks)
    : sample_count_(totals.size()), period_(find_growth_period(totals)) {
  std::vector<snapshot::Site> distinct;
  for (SiteHistory& site : sites) {
    const snapshot::Stack* stack = site.stack ? &stacks[*site.stack] : nullptr;
    if (!sites_.contains(stack)) distinct.push_back({site.stack});
    sites_.emplace(stack, std::move(site));
  }
  for (const SourceLine& line : add_up_by_line(distinct, stacks)) {
    LineTrend& added = lines_.emplace_back(
        LineTrend{line.shared_path, line.stacks, trend_of(series(line.stacks), period_), calls_text(line)});
    for (const Caller& caller : line.callers) {
      added.callers.push_back({caller.frame != nullptr ? CallPath{caller.frame} : CallPath{}, caller.stacks,
                               trend_of(series(caller.stacks), period_)});
    }
    rank_by_growth(added.callers);
  }
  rank_by_growth(lines_);
}

std::vector<Amount> LineHistory::series(const SiteStacks& sites) const {
  std::vector<Amount> sums(sample_count_);
  for (const snapshot::Stack* stack : sites) {
    const auto [begin, end] = sites_.equal_range(stack);
    for (auto entry = begin; entry != end; ++entry) {
      const std::vector<SiteHistory::Step>& steps = entry->second.steps;
      for (std::size_t step = 0; step < steps.size(); ++step) {
        if (steps[step].bytes == 0) continue;
        const std::size_t until = step + 1 < steps.size() ? steps[step + 1].sample : sample_count_;
        for (std::size_t sample = steps[step].sample; sample < until; ++sample)
          sums[sample] += {steps[step].bytes, 0, entry->second.estimated, steps[step].variance};
      }
    }
  }
  return sums;
}

}  // namespace zemem
