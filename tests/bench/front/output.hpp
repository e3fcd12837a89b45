// The outcomes as a Markdown table, and as a chart.
#pragma once

#include <span>

#include "front/rows.hpp"

namespace zemem::bench {

std::string markdown_table(std::span<const Outcome> outcomes);
// A bar for each row that compares zemem's time with UMF's.
std::string svg_chart(std::span<const Outcome> outcomes);

}  // namespace zemem::bench
