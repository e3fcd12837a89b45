#include "cli/report/diff_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <vector>

#include "cli/report/wording.hpp"

namespace zemem::cli::reports {
namespace {

std::span<const Change> with_direction(std::span<const Change> changes, Direction direction) {
  return {std::ranges::lower_bound(changes, direction, {}, &Change::direction),
          std::ranges::upper_bound(changes, direction, {}, &Change::direction)};
}

Row change_row(const Change& change, const std::string& name) {
  const std::string former = change.former_location();
  return {change.growth_text(),
          change.error_text(),
          change.amount_text(change.before),
          change.amount_text(change.after),
          change.memory,
          name + (former.empty() ? "" : "; " + former) +
              (change.direction() == Direction::within_error ? " [within its error]" : "")};
}

// Where the line is a wrapper around the allocation, its callers are the real answer.
void add_change_rows(std::vector<Row>& rows, const Change& change) {
  constexpr std::size_t most_callers = 3;
  rows.push_back(change_row(change, change.text()));
  const auto changed = static_cast<std::size_t>(
      std::ranges::count_if(change.callers, [](const Change& caller) { return caller.growth() != 0; }));
  for (const Change& caller : leading(change.callers, std::min(changed, most_callers)))
    rows.push_back(change_row(caller, "  " + caller_text(caller.path())));
  if (changed > most_callers)
    rows.push_back({"", "", "", "", "", "  and " + counted(changed - most_callers, "more changed caller")});
}

// Empty if nothing changed.
std::string changes_table(std::span<const Change> changes, const char* memory_heading) {
  constexpr std::size_t most_grown = 15;
  constexpr std::size_t most_others = 5;
  const auto grown = with_direction(changes, Direction::grown);
  const auto declined = with_direction(changes, Direction::declined);
  const auto uncertain = with_direction(changes, Direction::within_error);
  std::vector<Row> rows{{"growth", "error", "old", "new", memory_heading, ""}};
  std::size_t listed = 0;
  for (const std::span<const Change> part :
       {leading(grown, most_grown), declined.last(std::min(declined.size(), most_others)),
        leading(uncertain, most_others)}) {
    listed += part.size();
    for (const Change& change : part) add_change_rows(rows, change);
  }
  if (listed == 0) return "";
  hide_if_empty(rows, 1);
  return table_lines(">>>><<", rows) +
         more_line(grown.size() + declined.size() + uncertain.size(), listed, "changed line");
}

}  // namespace

std::string comparison_text(const Comparison& comparison) {
  const std::string lines = changes_table(comparison.changes, "memory");
  const std::string objects = changes_table(comparison.objects, "objects");
  std::string text =
      fmt::format("\n{}: no line changed{}\n", comparison.title, objects.empty() ? "" : " its bytes");
  if (!lines.empty()) {
    text = fmt::format("\n{}: {} in all\n{}", comparison.title, comparison.all.growth_text(), lines);
    for (const std::string& note : comparison.notes) text += "  " + note + '\n';
  }
  return objects.empty() ? text : fmt::format("{}\n{}: driver objects\n{}", text, comparison.title, objects);
}

}  // namespace zemem::cli::reports
