#include "front/output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/units.hpp"

namespace zemem::bench {
namespace {

using Cells = std::vector<std::string>;

std::string with_unit(double value, Unit unit) {
  const double size = std::abs(value);
  if (unit == Unit::factor) return fmt::format("{:.2f}", value);
  if (unit == Unit::percent) return fmt::format("{:.1f}%", value);
  if (unit == Unit::instructions) return fmt::format("{:.0f}", value);
  if (unit == Unit::bytes) {
    if (size < KiB) return fmt::format("{:.3g} B", value);
    return (value < 0 ? "-" : "") + brief_size(static_cast<Bytes>(size));
  }
  if (size >= 1e6) return fmt::format("{:.1f} ms", value / 1e6);
  return fmt::format("{:.{}f} ns", value, size < 100 ? 1 : 0);
}

std::string measured(const Row& row, double value) {
  if (row.measure == Measure::own_figure || row.measure == Measure::own_figure_at_least ||
      row.measure == Measure::over_driver)
    return with_unit(value, row.unit);
  return fmt::format("{:.3g}", value);
}

std::string_view measure_suffix(Measure measure) {
  constexpr std::array suffixes{"",       " of UMF",       " of driver",      " more",
                                " times", " times faster", " times the rate", ""};
  return suffixes.at(static_cast<std::size_t>(measure));
}

Cells cells_of(const Outcome& outcome) {
  const Row& row = outcome.row;
  Cells cells{row.id, row.title};
  for (const ContenderName& name : contenders) {
    const auto found = outcome.figures.find(name.contender);
    if (found == outcome.figures.end()) {
      cells.emplace_back();
    } else {
      cells.push_back(found->second ? with_unit(*found->second, row.unit) : "failed");
    }
  }
  cells.push_back(outcome.result ? measured(row, *outcome.result).append(measure_suffix(row.measure))
                                 : "failed");
  if (row.target) {
    cells.push_back((row.target_is_least() ? ">= " : "<= ") + measured(row, *row.target));
    cells.emplace_back(outcome.met() ? "met" : "MISSED");
  } else {
    cells.insert(cells.end(), {"none", ""});
  }
  return cells;
}

}  // namespace

std::string markdown_table(std::span<const Outcome> outcomes) {
  constexpr std::size_t text_columns = 2;
  Cells heading{"Row", "Work"};
  for (const ContenderName& name : contenders) heading.emplace_back(name.title);
  heading.insert(heading.end(), {"Result", "Target", "Verdict"});
  std::vector<Cells> lines{heading, Cells(heading.size())};
  std::ranges::transform(outcomes, std::back_inserter(lines), cells_of);

  std::vector<std::string> texts(lines.size(), "|");
  for (std::size_t column = 0; column < heading.size(); ++column) {
    const bool is_text = column < text_columns;
    const auto is_empty = [&](const Cells& cells) { return cells[column].empty(); };
    if (std::all_of(lines.begin() + 1, lines.end(), is_empty)) continue;
    std::size_t width = 0;
    for (const Cells& cells : lines) width = std::max(width, cells[column].size());
    lines[1][column] = std::string(width - 1, '-') + (is_text ? '-' : ':');
    for (std::size_t line = 0; line < lines.size(); ++line) {
      texts[line] +=
          fmt::format(fmt::runtime(is_text ? " {:<{}} |" : " {:>{}} |"), lines[line][column], width);
    }
  }
  return fmt::format("{}\n", fmt::join(texts, "\n"));
}

std::string svg_chart(std::span<const Outcome> outcomes) {
  constexpr double left = 250;
  constexpr double longest_bar = 418;
  constexpr int top = 62;
  constexpr int pitch = 28;
  const auto is_drawn = [](const Outcome& outcome) {
    return outcome.row.measure == Measure::share_of_umf && outcome.row.unit == Unit::nanoseconds &&
           outcome.result && outcome.row.target && outcome.row.is_for_users;
  };
  double longest_share = 1.1;
  for (const Outcome& outcome : outcomes) {
    if (is_drawn(outcome)) longest_share = std::max(longest_share, *outcome.result);
  }
  const double umf_width = longest_bar / longest_share;
  std::string bars;
  int y = top;
  for (const Outcome& outcome : outcomes) {
    if (!is_drawn(outcome)) continue;
    bars +=
        fmt::format(R"svg(<g transform="translate({} {})">
<text x="-10" y="14" text-anchor="end">{}</text>
<rect width="{:.1f}" height="18" fill="{}"/>
<path d="M{:.1f} -3v24" stroke="#222" stroke-width="2"/>
<text x="470" y="14" text-anchor="end" font-weight="bold">{:.2f}</text>
</g>
)svg",
                    left, y, outcome.row.title, *outcome.result * umf_width,
                    outcome.met() ? "#2b7bba" : "#d9730d", *outcome.row.target * umf_width, *outcome.result);
    y += pitch;
  }
  return fmt::format(
      R"svg(<svg xmlns="http://www.w3.org/2000/svg" width="740" height="{0}" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="24" font-size="15" font-weight="bold">zemem's time, with basic checks, as a share of UMF's</text>
<text x="{1:.1f}" y="48" text-anchor="middle" fill="#666">UMF = 1</text>
<path d="M{1:.1f} 54V{2}" stroke="#888" stroke-dasharray="4 3"/>
{3}<text x="16" y="{4}" fill="#666">Shorter is faster. A black mark is the row's target.</text>
</svg>
)svg",
      y + 30, left + umf_width, y, bars, y + 16);
}

}  // namespace zemem::bench
