// A memory's history, added up by source line, and how much each line grew. The layer uses this to choose the
// lines that a report keeps, and `zemem report` to choose those that it shows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/source_lines.hpp"

namespace zemem {

// One call site over time. It has a step for each sample at which its bytes changed, oldest first.
struct SiteHistory {
  struct Step {
    std::size_t sample = 0;
    Bytes bytes = 0;
    snapshot::Variance variance;
  };
  snapshot::StackIndex stack;
  bool estimated = false;
  std::vector<Step> steps;
};

// The samples between which growth is measured: from the end of the program's start-up to the beginning of
// its shutdown.
struct GrowthPeriod {
  std::optional<std::size_t> first;  // none if there is no distinct start-up; growth then counts from 0 bytes
  std::size_t last = 0;
};

// `totals` has the memory's bytes in each sample, and is not empty.
GrowthPeriod find_growth_period(std::span<const Bytes> totals);

// How some call sites changed over the growth period.
struct Trend {
  Amount from;
  Amount to;
  Bytes error = 0;                // of the difference between the two
  Bytes largest_fall = 0;         // from any sample of the period to a later one
  Bytes highest = 0;              // in the whole history
  bool has_levelled_off = false;  // it gained nothing in the period's second half, like a cache that is full

  // The growth that neither sampling nor the sites' own ups and downs can explain.
  Bytes certain_growth() const;
  bool grows() const { return certain_growth() > 0; }
  bool keeps_growing() const { return grows() && !has_levelled_off; }
};

// `series` has an amount for each sample.
Trend trend_of(std::span<const Amount> series, const GrowthPeriod& period);

// A line, or the part of it that one caller accounts for.
struct LineTrend {
  CallPath path;  // the shared path of a line; for a caller, its frame, or nothing if the call path ends
  SiteStacks stacks;
  Trend trend;
  std::string calls;               // as calls_text() gives them
  std::vector<LineTrend> callers;  // ranked like the lines; empty if all sites have the same callers

  // Its own or a caller's, because a caller's growth can hide in the ups and downs of a shared wrapper.
  Bytes certain_growth() const;
  bool keeps_growing() const;
};

class LineHistory {
 public:
  // `totals` is as for find_growth_period(), and may count more than `sites` do. The object points into
  // `stacks`.
  LineHistory(std::vector<SiteHistory> sites, std::span<const Bytes> totals,
              std::span<const snapshot::Stack> stacks);

  const GrowthPeriod& period() const { return period_; }
  // The lines that keep growing come first, and then those that have levelled off, each by their certain
  // growth. The others follow by their highest bytes.
  const std::vector<LineTrend>& lines() const { return lines_; }
  // The sum of these sites in each sample.
  std::vector<Amount> series(const SiteStacks& sites) const;

 private:
  std::size_t sample_count_;
  GrowthPeriod period_;
  std::multimap<const snapshot::Stack*, SiteHistory> sites_;
  std::vector<LineTrend> lines_;
};

}  // namespace zemem
