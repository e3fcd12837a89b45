// Which lines of one memory grew during a run. The summary and the page's chart both show this one result.
#pragma once

#include <string>
#include <vector>

#include "format/line_history.hpp"

namespace zemem::cli::reports {

// A line, one of its callers, or the sum of those that have no row. It points into the report.
struct GrowthRow {
  CallPath path;
  std::string name;
  bool is_caller = false;  // of the line in the nearest row above that is none
  bool is_rest = false;
  bool is_band = true;  // the bands of the chart add up to the whole memory
  bool grows = false;   // a line also counts as growing if one of its callers does
  Trend trend;
  std::vector<Amount> series;  // for each of Growth::seconds
};

struct Growth {
  std::vector<double> seconds;
  std::string period;           // "from 0.120 s to 2.300 s"; empty if the history is too short to show growth
  std::vector<GrowthRow> rows;  // in the order of LineHistory::lines()
  std::vector<std::string> notes;
};

Growth growth_of(const snapshot::Report& report, const snapshot::Memory& memory);
// The rows that grow, as a table. Empty if there are none.
std::string growth_table(const Growth& growth);

}  // namespace zemem::cli::reports
