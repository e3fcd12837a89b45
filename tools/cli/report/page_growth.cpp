#include "cli/report/page_growth.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>
#include <vector>

#include "cli/report/page_detail.hpp"
#include "cli/report/wording.hpp"
#include "format/snapshot_json.hpp"

namespace zemem::cli::reports {
namespace {

snapshot::StackIndex add_path(StackTable& table, const CallPath& path) {
  snapshot::Stack stack;
  for (const snapshot::Frame* frame : path) stack.push_back(*frame);
  return table.add(stack);
}

nlohmann::json change_json(StackTable& table, const Change& change, bool keeps_unchanged) {
  constexpr std::array directions{"grown", "declined", "uncertain", "unchanged"};
  nlohmann::json callers = nlohmann::json::array();
  for (const Change& caller : change.callers) {
    if (keeps_unchanged || caller.growth() != 0)
      callers.push_back(change_json(table, caller, keeps_unchanged));
  }
  // The search looks at every frame of these. A line with callers is found through the callers' stacks.
  std::set<snapshot::StackIndex> stacks;
  for (const SourceLine* side : {&change.before, &change.after}) {
    for (const snapshot::Stack* stack : side->stacks) {
      if (stack != nullptr && callers.empty()) stacks.insert(table.add(*stack));
    }
  }
  return {{"memory", change.memory},
          {"path", add_path(table, change.path())},
          {"stacks", stacks},
          {"calls", change.line().library_calls},
          {"direction", directions.at(static_cast<std::size_t>(change.direction()))},
          {"distance", std::abs(change.growth())},
          {"growth", change.growth_text()},
          {"error", change.error_text()},
          {"before", change.amount_text(change.before)},
          {"after", change.amount_text(change.after)},
          {"former", change.former_location()},
          {"callers", std::move(callers)}};
}

nlohmann::json changes_json(StackTable& table, const std::vector<Change>& changes) {
  nlohmann::json written = nlohmann::json::array();
  for (const Change& change : changes) {
    if (change.direction() != Direction::unchanged) written.push_back(change_json(table, change, false));
  }
  return written;
}

}  // namespace

nlohmann::json growth_json(StackTable& table, const Growth& growth, std::size_t most_samples) {
  std::vector<std::size_t> kept(growth.seconds.size());
  std::iota(kept.begin(), kept.end(), 0);
  thin_out(kept, most_samples, [&](std::size_t sample) {
    Bytes total = 0;
    for (const GrowthRow& row : growth.rows) total += row.is_band ? row.series[sample].bytes : 0;
    return total;
  });
  nlohmann::json seconds = nlohmann::json::array();
  for (const std::size_t sample : kept) seconds.push_back(growth.seconds[sample]);
  nlohmann::json rows = nlohmann::json::array();
  for (const GrowthRow& row : growth.rows) {
    nlohmann::json bytes = nlohmann::json::array();
    for (const std::size_t sample : kept) bytes.push_back(row.series[sample].bytes);
    rows.push_back({{"path", add_path(table, row.path)},
                    {"name", row.path.empty() ? row.name : ""},
                    {"is_caller", row.is_caller},
                    {"is_rest", row.is_rest},
                    {"is_band", row.is_band},
                    {"growth", row.grows ? growth_text(row.trend.from, row.trend.to) : ""},
                    {"error", row.grows && row.trend.error > 0 ? error_text(row.trend.error) : ""},
                    {"estimated", std::ranges::any_of(row.series, &Amount::estimated)},
                    {"bytes", std::move(bytes)}});
  }
  return {{"seconds", std::move(seconds)},
          {"period", growth.period},
          {"rows", std::move(rows)},
          {"notes", growth.notes}};
}

nlohmann::json comparison_json(StackTable& table, const Comparison& comparison) {
  return {{"title", comparison.title},
          {"total", comparison.all.growth_text()},
          {"notes", comparison.notes},
          {"changes", changes_json(table, comparison.changes)},
          {"objects", changes_json(table, comparison.objects)}};
}

nlohmann::json objects_json(StackTable& table, const snapshot::Report& report) {
  nlohmann::json written = nlohmann::json::array();
  for (const Change& line : numerous_objects(report)) written.push_back(change_json(table, line, true));
  return written;
}

}  // namespace zemem::cli::reports
