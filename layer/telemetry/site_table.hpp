// The call sites of one memory: what each has live, what it had at the memory's peak, and its course over
// time.
#pragma once

#include <unordered_map>
#include <vector>

#include "diagnostics/stack_depot.hpp"
#include "diagnostics/stack_index.hpp"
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
};

// Has no lock of its own. A change takes constant time, except when it adds a sample to the history.
class SiteTable {
 public:
  static constexpr std::size_t most_samples = 128;
  static constexpr std::size_t most_sites_in_sample = 32;

  // `usage` is the memory's exact count, with this change in it.
  void apply(const SiteChange& change, const snapshot::Usage& usage, double seconds);
  // Once the history's samples are milliseconds apart, it cannot show what the exact clock would add.
  Precision precision_needed() const { return spacing_ < 1e-3 ? Precision::exact : Precision::milliseconds; }

  snapshot::Profile live(const snapshot::Usage& usage, double seconds) const;
  snapshot::Profile peak(const snapshot::Usage& usage);
  // Oldest first, up to the latest change.
  std::vector<snapshot::GrowthSample> growth() const;

 private:
  struct Level {
    std::int64_t bytes = 0;
    double blocks = 0;
  };
  // A new peak copies nothing. Instead a site saves its level when it first changes after a peak.
  struct Site {
    StackId stack;
    Kind kind;
    bool estimated = false;
    Level now;
    Level saved;
    std::uint64_t saved_for_peak = 0;  // the number of that peak
  };

  void note_peak(const snapshot::Usage& usage);
  Level at_peak(const Site& site) const { return site.saved_for_peak == peak_count_ ? site.saved : site.now; }
  template <typename LevelOf>
  std::vector<snapshot::Site> sites_by(LevelOf level_of) const;
  snapshot::GrowthSample latest_sample() const;
  void add_sample();

  std::unordered_map<std::uint64_t, Site> sites_;  // by stack and kind
  double changed_at_ = 0;

  std::uint64_t peak_count_ = 0;
  Bytes peak_requested_ = 0;
  Bytes held_at_peak_ = 0;
  double peak_at_ = 0;

  std::vector<snapshot::GrowthSample> samples_;
  double spacing_ = 1e-5;  // the least time between two samples; it doubles whenever they fill their room
  double next_sample_at_ = 0;
};

}  // namespace zemem
