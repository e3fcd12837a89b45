#include "cli/report/growth.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "cli/report/wording.hpp"

namespace zemem::cli::reports {
namespace {

constexpr std::size_t most_growth_samples = 256;  // twice what the layer writes
constexpr std::size_t most_growth_lines = 6;
constexpr std::size_t most_growth_callers = 4;
// In fewer steps than this, growth cannot be told from a program that is setting itself up.
constexpr std::size_t fewest_growth_steps = 4;

std::vector<SiteHistory> histories_in(std::span<const snapshot::GrowthSample> samples) {
  std::map<snapshot::StackIndex, std::map<std::size_t, Amount>> amounts;
  for (std::size_t sample = 0; sample < samples.size(); ++sample) {
    for (const snapshot::SiteBytes& site : samples[sample].largest) {
      amounts[site.stack][sample] += {site.bytes, 0, site.estimated, site.variance};
      amounts[site.stack].try_emplace(sample + 1);  // a sample that lacks the site means 0 bytes
    }
  }
  std::vector<SiteHistory> sites;
  for (const auto& [stack, by_sample] : amounts) {
    SiteHistory& site = sites.emplace_back(SiteHistory{stack});
    for (const auto& [sample, amount] : by_sample) {
      site.steps.push_back({sample, amount.bytes, amount.variance});
      site.estimated = site.estimated || amount.estimated;
    }
  }
  return sites;
}

std::vector<Bytes> totals_in(std::span<const snapshot::GrowthSample> samples) {
  std::vector<Bytes> totals;
  for (const snapshot::GrowthSample& sample : samples) {
    Amount total{sample.other_bytes};
    for (const snapshot::SiteBytes& site : sample.largest) total += {site.bytes};
    totals.push_back(total.bytes);
  }
  return totals;
}

class GrowthRows {
 public:
  GrowthRows(const LineHistory& history, bool shows_growth)
      : history_(history), shows_growth_(shows_growth) {}

  bool grows(const LineTrend& line) const { return shows_growth_ && line.certain_growth() > 0; }

  // A divided line has a band for each of its callers, in place of its own.
  void add_line(const LineTrend& line, bool is_divided) {
    rows_.push_back({.path = line.path,
                     .name = line_text(line.path) + line.calls,
                     .is_band = !is_divided,
                     .grows = grows(line),
                     .trend = line.trend,
                     .series = history_.series(line.stacks)});
    std::size_t listed = 0;
    SiteStacks rest;
    for (const LineTrend& caller : line.callers) {
      const bool is_sum = !caller.path.empty() && caller.path.front()->function == other_callers;
      if (is_sum || listed == most_growth_callers || !(is_divided || grows(caller))) {
        rest.insert(rest.end(), caller.stacks.begin(), caller.stacks.end());
        continue;
      }
      ++listed;
      rows_.push_back({.path = caller.path,
                       .name = caller_text(caller.path),
                       .is_caller = true,
                       .is_band = is_divided,
                       .grows = grows(caller),
                       .trend = caller.trend,
                       .series = history_.series(caller.stacks)});
    }
    if (rest.empty() || (listed == 0 && !is_divided)) return;
    std::vector<Amount> series = history_.series(rest);
    const Trend trend = trend_of(series, history_.period());
    rows_.push_back({.name = "via other callers",
                     .is_caller = true,
                     .is_rest = true,
                     .is_band = is_divided,
                     .grows = grows(line) && trend.grows(),
                     .trend = trend,
                     .series = std::move(series)});
  }

  // Adds a last band for whatever the others leave of the totals.
  std::vector<GrowthRow> finish(std::span<const Bytes> totals, bool has_estimates) {
    GrowthRow rest{.name = "all other lines", .is_rest = true};
    for (std::size_t sample = 0; sample < totals.size(); ++sample) {
      Bytes bytes = totals[sample];
      for (const GrowthRow& row : rows_) bytes -= row.is_band ? std::min(bytes, row.series[sample].bytes) : 0;
      rest.series.push_back({bytes, 0, has_estimates && bytes > 0});
    }
    if (std::ranges::any_of(rest.series, &Amount::bytes)) rows_.push_back(std::move(rest));
    return std::move(rows_);
  }

 private:
  const LineHistory& history_;
  bool shows_growth_;
  std::vector<GrowthRow> rows_;
};

std::vector<std::string> notes_on_cuts(const snapshot::Memory& memory) {
  if (memory.omitted_growth_sites > 0U) {
    return {fmt::format("The report has no room for {}, which count as other lines.",
                        counted(*memory.omitted_growth_sites, "small call path"))};
  }
  if (!memory.omitted_growth_sites &&
      std::ranges::any_of(memory.growth, &snapshot::GrowthSample::other_bytes))
    return {
        "An older zemem wrote this report. It kept only the 32 largest call paths, so a line may lack its "
        "smaller ones."};
  return {};
}

}  // namespace

Growth growth_of(const snapshot::Report& report, const snapshot::Memory& memory) {
  const auto samples = leading(memory.growth, most_growth_samples);
  if (samples.empty()) return {};
  const std::vector<Bytes> totals = totals_in(samples);
  std::vector<SiteHistory> sites = histories_in(samples);
  const bool has_estimates = std::ranges::any_of(sites, &SiteHistory::estimated);
  const LineHistory history(std::move(sites), totals, report.stacks);

  Growth growth{.notes = notes_on_cuts(memory)};
  for (const snapshot::GrowthSample& sample : samples) growth.seconds.push_back(sample.seconds);
  const GrowthPeriod& period = history.period();
  if (period.last - period.first.value_or(0) >= fewest_growth_steps) {
    growth.period = fmt::format(
        "from {} to {}",
        period.first ? "the end of start-up at " + seconds_text(growth.seconds[*period.first]) : "the start",
        seconds_text(growth.seconds[period.last]));
  }

  // A line with several callers is often a wrapper around the allocation. The chart has colours to divide
  // one.
  GrowthRows rows(history, !growth.period.empty());
  const Bytes highest_total = std::ranges::max(totals);
  bool has_divided = false;
  for (const LineTrend& line : leading(history.lines(), most_growth_lines)) {
    const bool is_divided =
        !has_divided && !line.callers.empty() && (rows.grows(line) || line.trend.highest > highest_total / 2);
    rows.add_line(line, is_divided);
    has_divided = has_divided || is_divided;
  }
  if (history.lines().size() > most_growth_lines && rows.grows(history.lines()[most_growth_lines]))
    growth.notes.emplace_back("More lines grew, which rank below these.");
  growth.rows = rows.finish(totals, has_estimates);
  return growth;
}

std::string growth_table(const Growth& growth) {
  std::vector<Row> rows{{"growth", "error", "from", "to", ""}};
  for (const GrowthRow& row : growth.rows) {
    if (!row.grows) continue;
    const Trend& trend = row.trend;
    rows.push_back({growth_text(trend.from, trend.to), trend.error > 0 ? error_text(trend.error) : "",
                    trend.from.bytes_text(), trend.to.bytes_text(),
                    (row.is_caller ? "  " : "") + row.name +
                        (trend.grows() && trend.has_levelled_off ? " (levelled off)" : "")});
  }
  if (rows.size() == 1) return "";
  hide_if_empty(rows, 1);
  std::string text = table_lines(">>>><", rows);
  for (const std::string& note : growth.notes) text += "  " + note + '\n';
  return text;
}

}  // namespace zemem::cli::reports
