// The call sites of one memory: their live bytes now, at the memory's peak, and over time.
#pragma once

#include <unordered_map>
#include <vector>

#include "diagnostics/stack_depot.hpp"
#include "diagnostics/stack_index.hpp"
#include "format/line_history.hpp"
#include "format/snapshot.hpp"
#include "provider/request.hpp"
#include "support/clock.hpp"

namespace zemem {

// What one call site gained, or with negative numbers what it lost.
struct SiteChange {
  StackId stack = StackId::none;
  Kind kind = Kind::device;
  std::int64_t bytes = 0;
  double blocks = 0;  // a sampled block stands for a number of blocks that need not be whole
  bool estimated = false;
  snapshot::Variance variance;  // of `bytes`; it is positive for a loss too
};

// Every call site of a memory over time.
struct SampledSites {
  std::vector<double> seconds;  // of each sample, oldest first
  std::vector<SiteHistory> sites;
};

// The caller does the locking. A change takes constant time, except when the history is thinned.
class SiteTable {
 public:
  static constexpr std::size_t most_samples = 128;

  // `usage` is the memory's exact count, which already includes this change.
  void apply(const SiteChange& change, const snapshot::Usage& usage, double seconds);
  // Once the history's samples are milliseconds apart, the cheaper clock is precise enough.
  Precision precision_needed() const { return spacing_ < 1e-3 ? Precision::exact : Precision::milliseconds; }

  snapshot::Profile live(const snapshot::Usage& usage, double seconds) const;
  snapshot::Profile peak(const snapshot::Usage& usage);
  // The samples, with one more for the peak and one for the latest change.
  SampledSites history() const;

 private:
  struct Level {
    std::int64_t bytes = 0;
    double blocks = 0;
    double variance = 0;
    double freed_variance = 0;
  };
  // Neither a new peak nor a new sample copies anything. A site saves its level when it next changes.
  struct Site {
    StackId stack;
    Kind kind;
    bool estimated = false;
    Level now;
    Level saved;
    std::uint64_t saved_for_peak = 0;      // the number of that peak
    std::size_t now_from_sample = 0;       // the first sample that has the level `now`; it may not exist yet
    std::vector<SiteHistory::Step> steps;  // the levels before that sample
  };

  void note_peak(const snapshot::Usage& usage);
  Level at_peak(const Site& site) const { return site.saved_for_peak == peak_count_ ? site.saved : site.now; }
  template <typename LevelOf>
  std::vector<snapshot::Site> sites_by(LevelOf level_of) const;
  static void add_step(std::vector<SiteHistory::Step>& steps, const SiteHistory::Step& step);
  static SiteHistory::Step step_to(const Level& level, std::size_t sample);
  void thin_samples();

  std::unordered_map<std::uint64_t, Site> sites_;  // by stack and kind
  double changed_at_ = 0;

  std::uint64_t peak_count_ = 0;
  Bytes peak_requested_ = 0;
  Bytes held_at_peak_ = 0;
  double peak_at_ = 0;
  std::size_t samples_before_peak_ = 0;

  std::vector<double> sample_times_;
  double spacing_ = 1e-5;  // the least time between two samples; it doubles whenever there are too many
  double next_sample_at_ = 0;
};

}  // namespace zemem
