#include "telemetry/growth_samples.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "format/line_history.hpp"
#include "telemetry/holders.hpp"

namespace zemem {
namespace {

// This many are kept for their growth, and as many again for their size.
constexpr std::size_t most_growth_lines = 10;
constexpr std::size_t most_growth_callers = 5;

std::vector<Bytes> totals_of(const SampledSites& history) {
  std::vector<Bytes> totals(history.seconds.size());
  for (const SiteHistory& site : history.sites) {
    // The differences may wrap around, and their sums come out right.
    Bytes before = 0;
    for (const SiteHistory::Step& step : site.steps)
      totals[step.sample] += step.bytes - std::exchange(before, step.bytes);
  }
  for (std::size_t sample = 1; sample < totals.size(); ++sample) totals[sample] += totals[sample - 1];
  return totals;
}

// Gives the number of sites that it has dropped.
std::size_t keep_largest(std::vector<SiteHistory>& sites) {
  if (sites.size() <= most_named_sites) return 0;
  std::vector<std::pair<Bytes, std::size_t>> by_size;
  by_size.reserve(sites.size());
  for (const SiteHistory& site : sites)
    by_size.emplace_back(std::ranges::max(site.steps, {}, &SiteHistory::Step::bytes).bytes, by_size.size());
  std::ranges::sort(by_size, std::greater{});
  std::vector<SiteHistory> kept(most_named_sites);
  for (std::size_t index = 0; index < kept.size(); ++index)
    kept[index] = std::move(sites[by_size[index].second]);
  sites = std::move(kept);
  return by_size.size() - sites.size();
}

// For each of the ranked lines, whether it is among the first `most` or among the `most` largest.
std::vector<bool> choose_lines(const std::vector<LineTrend>& ranked, std::size_t most) {
  std::vector<std::size_t> order(ranked.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t index) { return ranked[index].trend.highest; });
  std::vector<bool> is_chosen(ranked.size());
  for (std::size_t place = 0; place < std::min(most, ranked.size()); ++place) {
    is_chosen[place] = true;
    is_chosen[order[place]] = true;
  }
  return is_chosen;
}

// A stack for the sum of `sites`. If they are several, it has only the frames that they share.
snapshot::Stack stack_for(const SiteStacks& sites, const CallPath& line, const CallPath& caller) {
  if (sites.size() == 1) return *sites.front();
  snapshot::Stack stack;
  for (const CallPath* path : {&line, &caller}) {
    for (const snapshot::Frame* frame : *path) stack.push_back(*frame);
  }
  return stack;
}

}  // namespace

void set_growth(snapshot::Memory& memory, SampledSites history, Symbolizer& symbols,
                FunctionRef<snapshot::StackIndex(snapshot::Stack)> add_stack) {
  if (history.seconds.empty()) return;
  const std::vector<Bytes> totals = totals_of(history);
  for (std::size_t sample = 0; sample < totals.size(); ++sample)
    memory.growth.push_back({history.seconds[sample], {}, totals[sample]});

  memory.omitted_growth_sites = keep_largest(history.sites);
  std::vector<snapshot::Stack> stacks;
  stacks.reserve(history.sites.size());
  for (SiteHistory& site : history.sites) {
    stacks.push_back(symbols.resolve(as_stack_id(site.stack)));
    site.stack = stacks.size() - 1;
  }
  const LineHistory by_line(std::move(history.sites), totals, stacks);

  const auto add_series = [&](const SiteStacks& sites, const CallPath& line, const CallPath& caller) {
    const snapshot::StackIndex stack = add_stack(stack_for(sites, line, caller));
    const std::vector<Amount> series = by_line.series(sites);
    for (std::size_t sample = 0; sample < series.size(); ++sample) {
      const Amount& amount = series[sample];
      if (amount.bytes == 0) continue;
      memory.growth[sample].largest.push_back({stack, amount.bytes, amount.estimated, amount.variance});
      memory.growth[sample].other_bytes -= amount.bytes;
    }
  };
  const snapshot::Frame others{.function = other_callers};
  const std::vector<bool> keeps_line = choose_lines(by_line.lines(), most_growth_lines);
  for (std::size_t index = 0; index < keeps_line.size(); ++index) {
    if (!keeps_line[index]) continue;
    const LineTrend& line = by_line.lines()[index];
    if (line.callers.empty()) add_series(line.stacks, line.path, {});
    const std::vector<bool> keeps_caller = choose_lines(line.callers, most_growth_callers);
    SiteStacks rest;
    for (std::size_t place = 0; place < keeps_caller.size(); ++place) {
      const LineTrend& caller = line.callers[place];
      if (keeps_caller[place]) {
        add_series(caller.stacks, line.path, caller.path);
      } else {
        rest.insert(rest.end(), caller.stacks.begin(), caller.stacks.end());
      }
    }
    if (!rest.empty()) add_series(rest, line.path, {&others});
  }
}

}  // namespace zemem
